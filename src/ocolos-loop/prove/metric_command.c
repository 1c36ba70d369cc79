#include "ocolos-loop/prove/metric_command.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/watch.h"

enum { COMMAND_TIME_LIMIT = 30, MOST_HALVINGS = 6 };

static bool
parse_count(const char *output, double *ret)
{
	char *end;

	*ret = strtod(output, &end);
	if (end == output || end[strspn(end, " \t\r\n")] || !isfinite(*ret) || *ret < 0)
		return fail("metric: it printed '%.*s'; it must print one number and nothing else",
			    (int)fmin(40, (double)strcspn(output, "\r\n")), output);
	return true;
}

/* A worker that exits hands its time to its parent, so the sum does not fall. */
static bool
read_cpu_seconds(const struct workload *workload, double *ret)
{
	AUTO_FREE struct thread_ids processes = {0};

	if (!workload->list_processes(workload->context, &processes))
		return false;
	*ret = 0;
	vec_for_each (pid, &processes) {
		struct proc_stat stat;
		uint64_t own;

		if (proc_cpu_time(*pid, &own))
			*ret += (double)own / SECOND;
		if (workload->includes_children && proc_read_stat(*pid, *pid, &stat))
			*ret += (double)stat.children_ticks / (double)sysconf(_SC_CLK_TCK);
	}
	return true;
}

static bool
read_totals(const struct workload *workload, bool announce, struct window *ret)
{
	AUTO_COMMAND command = {.name = "metric",
				.directory = workload->metric_directory,
				.time_limit = COMMAND_TIME_LIMIT,
				.unannounced = !announce};
	AUTO_FREE char *output = NULL;
	double before, after;

	command_add(&command, "/bin/sh", "-c", workload->metric);
	if (!read_cpu_seconds(workload, &before) || !command_run(&command, &output) ||
	    !read_cpu_seconds(workload, &after))
		return false;
	/* The count was taken at some moment between the two. */
	ret->cpu_seconds = (before + after) / 2;
	return parse_count(output, &ret->work);
}

bool
metric_command_check(const struct workload *workload)
{
	struct window totals;

	return read_totals(workload, true, &totals);
}

bool
metric_command_measure(const struct workload *workload, double seconds, struct window *ret)
{
	struct window start, end;

	if (!read_totals(workload, false, &start) || !watch_rest(seconds) ||
	    !read_totals(workload, false, &end))
		return false;
	if (end.work < start.work)
		return fail(
			"metric: the count fell from %.15g to %.15g; it must be a running total",
			start.work, end.work);
	*ret = (struct window){end.work - start.work, end.cpu_seconds - start.cpu_seconds};
	return true;
}

bool
metric_command_check_rising(const struct workload *workload, double seconds)
{
	struct window window = {0};

	for (int halvings = MOST_HALVINGS; halvings >= 0 && window.work == 0; halvings--)
		if (!metric_command_measure(workload, ldexp(seconds, -halvings), &window))
			return false;
	return window.work > 0 ||
	       fail_as(FAILURE_EMPTY,
		       "metric: the count stands still, so no layout could be judged");
}
