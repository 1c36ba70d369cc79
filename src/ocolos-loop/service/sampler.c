#include "ocolos-loop/service/sampler.h"

#include <unistd.h>

#include "ocolos-loop/run/command.h"

enum { GRACE_SECONDS = 600, MOST_EVENT_WORDS = 8 };

static const char *const perf_events[][MOST_EVENT_WORDS] = {
	{"-j", "any,u", "-e", "cycles:u", "-F", "997"},
	/* AMD Zen 3 has an event of its own, which takes no frequency and no filter. */
	{"-b", "-e", "cpu/branch-brs/u", "-c", "1000037"},
};

/* perf follows the children of those that it is given. */
static void
add_pid_list(struct command *command, const struct thread_ids *pids)
{
	AUTO_FREE char *list = xstrdup("");

	vec_for_each (pid, pids) {
		AUTO_FREE char *so_far = list;

		list = xasprintf("%s%s%d", so_far, *so_far ? "," : "", *pid);
	}
	command_add(command, "-p", list);
}

/* The build-id cache is left out because it would grow, outside our directory, with each swap. */
static void
add_perf(struct command *command, const struct sampler *sampler, const struct thread_ids *pids,
	 double seconds)
{
	/* Where neither event works, perf.log should tell of the usual one. */
	if (sampler->perf_event != perf_events[0])
		command->name = "perf-brs";
	command_add(command, sampler->tools->perf, "record");
	command_add_all(command, sampler->perf_event);
	if (sampler->has_mapping_ids)
		command_add(command, "--buildid-mmap");
	command_add(command, "--no-buildid-cache", "-o", sampler->recording);
	add_pid_list(command, pids);
	command_add(command, "--", "sleep");
	command_add_format(command, "%g", seconds);
}

static void
add_lbrsample(struct command *command, const struct sampler *sampler, pid_t oldest, double seconds)
{
	const struct options *const options = sampler->roster->options;
	const struct selector *const selector = &options->selector;

	command_add(command, sampler->tools->lbrsample, "--duration");
	command_add_format(command, "%g", seconds);
	if (options->overhead)
		command_add(command, "--overhead", options->overhead);
	if (sampler->depth)
		command_add(command, "--depth", sampler->depth);
	command_add(command, "-o", sampler->recording);
	if (selector->unit) {
		command_add(command, "--unit", selector->unit);
	} else if (selector->cgroup) {
		command_add(command, "--cgroup", selector->cgroup);
	} else if (selector->exe) {
		command_add(command, "--exe", selector->exe);
	} else {
		/* The process that was named may have left the service to its child. */
		command_add(command, "--pid");
		command_add_format(command, "%d", oldest);
		if (selector->children)
			command_add(command, "--children");
	}
}

static bool
all_are_alive(const struct thread_ids *pids)
{
	vec_for_each (pid, pids)
		if (!proc_live_thread(*pid))
			return false;
	return true;
}

bool
sampler_record(const struct sampler *sampler, double seconds)
{
	AUTO_COMMAND command = {.time_limit = seconds + GRACE_SECONDS};
	AUTO_FREE struct thread_ids pids = {0};

	vec_for_each (member, &sampler->roster->members)
		if (member_is_current(*member) && (sampler->perf_event || !pids.count))
			vec_push(&pids, (*member)->pid);
	if (!pids.count)
		return fail_as(FAILURE_GONE, "there is no process to sample");
	if (sampler->perf_event)
		add_perf(&command, sampler, &pids, seconds);
	else
		add_lbrsample(&command, sampler, pids.items[0], seconds);
	/* perf would keep the old file as a backup. */
	unlink(sampler->recording);
	if (command_run(&command, NULL))
		return true;
	return !all_are_alive(&pids) && fail_as(FAILURE_GONE, "%s", failure());
}

static bool
probe(const struct sampler *sampler)
{
	const bool recorded = sampler_record(sampler, 0.01);

	unlink(sampler->recording);
	return recorded;
}

/* Without build-ids, which need Linux and perf 5.12, perf2fdata goes by inodes and by the code. */
static bool
perf_records_branches(struct sampler *sampler)
{
	if (!sampler->tools->perf)
		return fail("perf is not on PATH");
	sampler->recording = "perf.data";
	for (size_t i = 0; i < ARRAY_SIZE(perf_events); i++) {
		sampler->perf_event = perf_events[i];
		if (probe(sampler)) {
			sampler->has_mapping_ids = true;
			sampler->has_mapping_ids = probe(sampler);
			return true;
		}
	}
	return fail("'perf record -j any,u' does not work here (see perf.log)");
}

bool
sampler_choose(struct sampler *sampler, const struct roster *roster, const struct tools *tools)
{
	const enum sampler_kind wanted = roster->options->sampler;

	*sampler = (struct sampler){roster, tools};
	if (wanted != SAMPLER_LBRSAMPLE && perf_records_branches(sampler))
		return true;
	if (wanted == SAMPLER_PERF)
		return fail("%s; try --sampler lbrsample", failure());
	*sampler = (struct sampler){roster, tools, .recording = "samples.txt"};
	return tools->lbrsample ||
	       fail("cannot find lbrsample beside this program or on PATH; install it");
}
