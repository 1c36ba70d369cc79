#include "ocolos-loop/service/swap.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ocolos-loop/report/events.h"
#include "ocolos-loop/report/prometheus.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/watch.h"

enum {
	/* If so many processes refuse and none accepts, the fault is not theirs. */
	MOST_REFUSALS = 3,
	MOST_DOUBLINGS = 10,
	ROLLBACK_PASSES = 4,
};

/* Stopping ocolos-swap half-way would do no harm, but would leave a mixture of two layouts. */
static void
begin_command(const struct swapper *swapper, const struct member *member, struct command *command)
{
	const struct options *const options = swapper->roster->options;

	command->must_finish = true;
	command->unannounced = swapper->is_quiet;
	command_add(command, swapper->tools->swap, "--pid");
	command_add_format(command, "%d", member->pid);
	if (options->store)
		command_add(command, "--store", options->store);
	if (options->ignore_seccomp)
		command_add(command, "--ignore-seccomp");
}

/* The first check is the last that the pid still means our member.  To have left is no fault. */
static bool
run_for(struct swapper *swapper, const struct member *member, const struct command *command,
	char **ret_output)
{
	const bool was_busy = swapper->is_busy;

	swapper->is_busy = true;
	const bool succeeded = member_is_current(member) && command_run(command, ret_output);
	swapper->is_busy = was_busy;
	return succeeded || (!member_is_current(member) &&
			     fail_as(FAILURE_GONE, "process %d has left", member->pid));
}

static bool
read_report(const char *output, uint64_t *ret_generation, double *ret_pause_ms)
{
	double number;

	if (!output_number(output, "generation", &number) || number < 0 || number > UINT32_MAX ||
	    !output_number(output, "pause_ms", ret_pause_ms))
		return fail("ocolos-swap's report is not understood; use the one that came with "
			    "this program");
	*ret_generation = (uint64_t)number;
	return true;
}

static void
report_swap(const struct member *member, const struct object *object, double pause_ms)
{
	const char *const name = object->build->name;

	report_event("swap", NULL, TEXT_FIELD("object", name), NUMBER_FIELD("pid", member->pid),
		     NUMBER_FIELD("generation", object->generation),
		     NUMBER_FIELD("pause_ms", pause_ms));
	series_add(SERIES_SWAPS, name, 1);
	series_set(SERIES_PAUSE, name, pause_ms / 1e3);
}

static bool
swap_object(struct swapper *swapper, struct member *member, struct object *object,
	    double *ret_pause_ms)
{
	const struct build *const build = object->build;
	AUTO_COMMAND command = {0};
	AUTO_FREE char *output = NULL;

	begin_command(swapper, member, &command);
	if (build->wanted.path)
		command_add(&command, "--orig", build->files[FILE_ORIGINAL], build->wanted.path);
	else
		command_add(&command, "--rollback", "--object", object->file.path);
	/* Even a failure may leave a generation behind, or a part of the jumps. */
	member->has_generation = true;
	object->serial = ANY_LAYOUT;
	object->witness = (struct witness){0};
	if (!run_for(swapper, member, &command, &output) ||
	    !read_report(output, &object->generation, ret_pause_ms))
		return false;

	AUTO_FREE char *generation_path = output_value(output, "file");
	object->serial = build->wanted.serial;
	if (build->wanted.path)
		witness_take(member, object, generation_path);
	if (!swapper->is_quiet)
		report_swap(member, object, *ret_pause_ms);
	return true;
}

static bool
needs_swap(const struct object *object)
{
	const struct build *const build = object->build;

	return build->wanted.serial != ANY_LAYOUT && build->wanted.serial != object->serial &&
	       (build->is_taken_on || !build->wanted.path);
}

/* Yields false for a failure that counts. */
static bool
swap_and_count(struct swapper *swapper, struct member *member, struct object *object,
	       struct swaps *swaps)
{
	double pause_ms;

	if (swap_object(swapper, member, object, &pause_ms)) {
		if (!swaps->done++)
			swaps->generation = object->generation;
		swaps->pause_ms = fmax(swaps->pause_ms, pause_ms);
		member->failed_swaps = 0;
		return true;
	}
	if (failure_kind() == FAILURE_GONE)
		return true;
	swaps->failed++;
	member->next_swap = watch_clock() + exp2(fmin(member->failed_swaps++, MOST_DOUBLINGS)) / 2;
	/* The cause may be that a library has gone. */
	member->next_scan = 0;
	return false;
}

bool
swap_build(struct swapper *swapper, struct build *build, struct choice layout, struct swaps *ret)
{
	const bool goes_back = !layout.path || layout.serial == build->kept.serial;
	AUTO_FREE char *cause = NULL;

	*ret = (struct swaps){0};
	roster_update(swapper->roster);
	build->wanted = layout;
	vec_for_each (member, &swapper->roster->members) {
		struct object *const object = member_object(*member, build);

		if (!goes_back && (watch_ending() || (!ret->done && ret->failed == MOST_REFUSALS)))
			break;
		if (object && needs_swap(object) &&
		    !swap_and_count(swapper, *member, object, ret) && !cause)
			cause = xstrdup(failure());
	}

	const bool is_running = roster_count_running(swapper->roster, build, layout.serial);
	if (cause && !is_running)
		return fail("%s", cause);
	if (cause && !swapper->is_quiet)
		say("warning: %u of the processes of '%s' stay as they were: %s", ret->failed,
		    build->name, cause);
	return is_running || goes_back ||
	       fail_as(FAILURE_GONE, "%s", watch_ending() ?: "no process runs it any more");
}

static void
restore(struct swapper *swapper, struct member *member, struct object *object)
{
	struct build *const build = object->build;
	struct swaps swaps = {0};

	if (!swap_and_count(swapper, member, object, &swaps) && member->failed_swaps == 2)
		say("warning: cannot give process %d the layout of '%s': %s", member->pid,
		    build->name, failure());
	if (!swaps.done || swapper->is_quiet || !build->wanted.path)
		return;
	if (roster_count_running(swapper->roster, build, object->serial) == 1)
		say("process %d runs the saved layout of '%s', as generation %" PRIu64, member->pid,
		    build->name, swaps.generation);
	if (build == swapper->roster->catalog->top)
		swapper->restored = swaps;
}

void
swap_newcomers(struct swapper *swapper)
{
	vec_for_each (member, &swapper->roster->members)
		vec_for_each (object, &(*member)->objects)
			if (needs_swap(object) && watch_clock() >= (*member)->next_swap &&
			    !watch_ending())
				restore(swapper, *member, object);
}

bool
swap_recognise(struct swapper *swapper, struct member *member, uint64_t generation)
{
	struct object *const executable = member->objects.items;
	AUTO_COMMAND command = {0};
	AUTO_FREE char *output = NULL;
	double active;

	command_add(&command, swapper->tools->swap, "--status", "--pid");
	command_add_format(&command, "%d", member->pid);
	if (!run_for(swapper, member, &command, &output))
		return false;
	if (output_number(output, "active", &active) && active == (double)generation) {
		executable->serial = executable->build->kept.serial;
		executable->generation = generation;
		witness_take(member, executable, NULL);
	}
	return true;
}

bool
swap_check(struct swapper *swapper)
{
	unsigned refusals = 0;

	vec_for_each (member, &swapper->roster->members) {
		AUTO_COMMAND command = {0};

		if (!(*member)->objects.count)
			continue;
		begin_command(swapper, *member, &command);
		command_add(&command, "--check");
		if (run_for(swapper, *member, &command, NULL))
			return true;
		if (++refusals == MOST_REFUSALS)
			break;
	}
	return !refusals && fail("none of the processes can be served");
}

static bool
roll_back(struct swapper *swapper, struct member *member)
{
	AUTO_COMMAND command = {0};

	begin_command(swapper, member, &command);
	command_add(&command, "--rollback");
	if (!run_for(swapper, member, &command, NULL))
		return failure_kind() == FAILURE_GONE;

	AUTO_FREE char *line = xasprintf("process %d: rolled back", member->pid);
	report_event("rollback", line, NUMBER_FIELD("pid", member->pid));
	return true;
}

/* A process may fork until its turn comes.  Each pass catches one more level of such children. */
bool
swap_all_back(struct swapper *swapper)
{
	struct roster *const roster = swapper->roster;
	AUTO_FREE struct thread_ids done = {0};
	unsigned failures = 0;

	for (int pass = 0; pass < ROLLBACK_PASSES; pass++) {
		AUTO_FREE struct thread_ids fresh = {0};

		vec_for_each (member, &roster->members) {
			if (thread_ids_contain(&done, (*member)->pid))
				continue;
			vec_push(&fresh, (*member)->pid);
			if ((*member)->is_reported) {
				failures++;
			} else if ((*member)->has_generation && !roll_back(swapper, *member)) {
				say("process %d: %s", (*member)->pid, failure());
				failures++;
			}
		}
		vec_for_each (pid, &fresh)
			vec_push(&done, *pid);
		thread_ids_sort(&done);
		roster_update(roster);
	}
	return !failures || fail("%u of the processes could not be rolled back", failures);
}
