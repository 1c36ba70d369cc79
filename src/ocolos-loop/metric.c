#include "ocolos-loop/metric.h"

#include <math.h>
#include <string.h>

#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/watch.h"

/* A measurement is cut into windows, whose scatter tells how far to trust it. */
enum { WINDOWS = 8, COMMAND_TIME_LIMIT = 30 };

static const double TOLERATED_LOSS = 0.02;
static const double STANDARD_ERRORS = 3;
static const double LEAST_CPU_SHARE = 0.001;

struct reading {
	double work, cpu;
};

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

static bool
take_reading(const struct metric *metric, const struct target *target, bool announce,
	     struct reading *ret)
{
	AUTO_COMMAND command = {.name = "metric",
				.directory = metric->directory,
				.time_limit = COMMAND_TIME_LIMIT,
				.unannounced = !announce};
	AUTO_FREE char *output = NULL;
	double before, after;

	command_add(&command, "/bin/sh", "-c", metric->command);
	if (!target_cpu_seconds(target, &before) || !command_run(&command, &output) ||
	    !target_cpu_seconds(target, &after))
		return false;
	/* The count was taken at some moment between the two. */
	ret->cpu = (before + after) / 2;
	return parse_count(output, &ret->work);
}

bool
metric_check(const struct metric *metric, const struct target *target)
{
	struct reading reading;

	return take_reading(metric, target, true, &reading);
}

/* The ratio of the totals.  Unlike a mean of ratios, it gives a nearly idle window little say. */
static struct rate
estimate(const struct reading readings[WINDOWS + 1])
{
	const double cpu = readings[WINDOWS].cpu - readings[0].cpu;
	const double rate = (readings[WINDOWS].work - readings[0].work) / cpu;
	double squares = 0;

	for (const struct reading *end = readings + 1; end <= readings + WINDOWS; end++)
		squares += pow(end->work - end[-1].work - rate * (end->cpu - end[-1].cpu), 2);
	return (struct rate){rate, sqrt(squares * WINDOWS / (WINDOWS - 1)) / cpu};
}

bool
metric_measure(const struct metric *metric, const struct target *target, struct rate *ret)
{
	struct reading readings[WINDOWS + 1];

	if (!take_reading(metric, target, true, &readings[0]))
		return false;
	for (struct reading *next = readings + 1; next <= readings + WINDOWS; next++) {
		if (!watch_rest(metric->seconds / WINDOWS) ||
		    !take_reading(metric, target, false, next))
			return false;
		if (next->work < next[-1].work)
			return fail(
				"metric: the count fell from %.15g to %.15g; it must be a running total",
				next[-1].work, next->work);
	}
	if (readings[WINDOWS].cpu - readings[0].cpu < LEAST_CPU_SHARE * metric->seconds)
		return fail("metric: the target is too idle to judge");
	*ret = estimate(readings);
	return true;
}

bool
rate_is_clearly_worse(struct rate rate, struct rate reference)
{
	const double loss = reference.value - rate.value;

	return loss > TOLERATED_LOSS * reference.value &&
	       loss > STANDARD_ERRORS * hypot(rate.error, reference.error);
}
