#include "ocolos-loop/relayout.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ocolos-loop/run/command.h"

/* At the lowest priority, a large program on a busy host can take very long. */
enum { BOLT_TIME_LIMIT = 6 * 60 * 60 };

/* ocolos-swap found entries of more than one generation. */
static const uint64_t MIXED = UINT64_MAX;

bool
relayout_init(struct loop *loop)
{
	AUTO_COMMAND command = {0};

	command_add(&command, loop->tools.swap, "--bolt-flags", loop->original);
	return command_run(&command, &loop->bolt_flags);
}

bool
relayout_build(const struct loop *loop)
{
	AUTO_COMMAND command = {.name = "llvm-bolt",
				.time_limit = BOLT_TIME_LIMIT,
				.niceness = loop->options->niceness};
	AUTO_FREE char *flags = xstrdup(loop->bolt_flags);
	char *rest;

	command_add(&command, loop->tools.bolt, loop->original, "-o", NEW_LAYOUT, "-data",
		    MERGED_PROFILE);
	for (char *flag = strtok_r(flags, "\n", &rest); flag; flag = strtok_r(NULL, "\n", &rest))
		command_add(&command, flag);
	vec_for_each (option, &loop->options->bolt_options)
		command_add(&command, *option);
	unlink(NEW_LAYOUT);
	return command_run(&command, NULL);
}

/* Stopping ocolos-swap half-way would do no harm, but would leave a mixture of two layouts. */
static bool
run_swap(const struct loop *loop, const char *action, char **ret_output)
{
	AUTO_COMMAND command = {.must_finish = true};
	AUTO_FREE char *original = target_original(&loop->target);

	/* This is the last check that the pid still means our target. */
	if (!original)
		return false;
	command_add(&command, loop->tools.swap, "--pid");
	command_add_format(&command, "%d", loop->options->pid);
	command_add(&command, action);
	return command_run(&command, ret_output);
}

static bool
read_generation(const char *output, const char *key, uint64_t *ret)
{
	double number;

	if (!output_number(output, key, &number) || number < 0 || number > UINT32_MAX)
		return fail(
			"ocolos-swap did not name the generation; use the one that came with this program");
	*ret = (uint64_t)number;
	return true;
}

static bool
swap_to(const struct loop *loop, const char *action, struct swap *ret)
{
	AUTO_FREE char *output = NULL;

	if (!run_swap(loop, action, &output) ||
	    !read_generation(output, "generation", &ret->generation))
		return false;
	return output_number(output, "pause_ms", &ret->pause_ms) || fail_context("ocolos-swap");
}

bool
relayout_swap(const struct loop *loop, struct swap *ret)
{
	return swap_to(loop, NEW_LAYOUT, ret);
}

bool
relayout_keep(struct loop *loop, uint64_t generation)
{
	if (rename(NEW_LAYOUT, loop->kept_layout) != 0 || rename(MERGED_PROFILE, KEPT_PROFILE) != 0)
		return fail_errno("cannot keep the layout as '%s'", loop->kept_layout);
	unlink(REJECTED_PROFILE);
	loop->state.generation = generation;
	loop->state.on_trial = false;
	return state_write(&loop->state);
}

static bool
active_generation(const struct loop *loop, uint64_t *ret)
{
	AUTO_FREE char *output = NULL;

	if (!run_swap(loop, "--status", &output))
		return false;
	*ret = MIXED;
	return strstr(output, "\nactive mixed") || read_generation(output, "active", ret);
}

static bool
go_back(struct loop *loop)
{
	const bool kept = loop->state.generation && access(loop->kept_layout, F_OK) == 0;
	AUTO_FREE char *layout = xasprintf("./%s", loop->kept_layout);
	struct swap swap;

	/* The original needs no address space, so it can always be had. */
	if (!(kept && swap_to(loop, layout, &swap)) && !swap_to(loop, "--rollback", &swap))
		return fail_context("cannot undo the layout on trial");
	loop->state.generation = swap.generation;
	return true;
}

bool
relayout_settle(struct loop *loop)
{
	struct state *const state = &loop->state;
	uint64_t active;

	if (!active_generation(loop, &active))
		return false;
	if (active != state->generation) {
		if (!state->on_trial)
			state->generation = 0;
		else if (!go_back(loop))
			return false;
	}
	state->on_trial = false;
	return state_write(state);
}
