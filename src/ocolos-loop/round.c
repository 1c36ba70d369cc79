#include "ocolos-loop/round.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "ocolos-loop/profile.h"
#include "ocolos-loop/relayout.h"
#include "ocolos-loop/run/watch.h"

/* Halves that differ by more than they agree are no ground for a layout. */
static const double MOST_NOISE = 0.5;

/* The round's line is "round N: SEEN, SEEN: DONE, DONE". */
struct report {
	char *seen, *done;
};

static void
report_deinit(struct report *report)
{
	free(report->seen);
	free(report->done);
}

static void PRINTF_LIKE(2) add_phrase(char **phrases, const char *format, ...)
{
	char *const earlier = *phrases;
	char phrase[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase, sizeof(phrase), format, arguments);
	va_end(arguments);
	*phrases = earlier ? xasprintf("%s, %s", earlier, phrase) : xstrdup(phrase);
	free(earlier);
}

/* Sets *ret_reason if MERGED_PROFILE is too thin, or like one that has had its chance. */
static bool
find_reason_to_stay(const struct loop *loop, struct report *report, const char **ret_reason)
{
	double noise, drift;

	*ret_reason = NULL;
	if (!profile_noise(loop, &noise))
		return false;
	add_phrase(&report->seen, "noise %.3f", noise);

	const double within_chance = noise + loop->options->drift;
	if (loop->state.generation && access(KEPT_PROFILE, F_OK) == 0) {
		if (!profile_drift_from(loop, KEPT_PROFILE, &drift))
			return false;
		add_phrase(&report->seen, "drift %.3f", drift);
		if (drift <= within_chance)
			*ret_reason = "steady";
	}
	if (noise > MOST_NOISE)
		*ret_reason = "too noisy";
	if (!*ret_reason && access(REJECTED_PROFILE, F_OK) == 0) {
		if (!profile_drift_from(loop, REJECTED_PROFILE, &drift))
			return false;
		if (drift <= within_chance)
			*ret_reason = "like the profile whose layout was undone";
	}
	return true;
}

static bool
swap_in(const struct loop *loop, struct report *report, uint64_t *ret_generation)
{
	struct swap swap;

	if (!relayout_swap(loop, &swap))
		return false;
	add_phrase(&report->done, "swapped to generation %" PRIu64 ", pause %.1f ms",
		   swap.generation, swap.pause_ms);
	*ret_generation = swap.generation;
	return true;
}

/*
 * The load may have changed during the trial.  So a layout is held against its profile only if
 * going back also brings the work back.
 */
static bool
undo(struct loop *loop, struct report *report, struct rate on_trial)
{
	struct rate restored;

	if (!relayout_settle(loop))
		return false;
	add_phrase(&report->done, "undone");
	if (!metric_measure(&loop->metric, &loop->target, &restored))
		return false;
	if (!rate_is_clearly_worse(on_trial, restored)) {
		add_phrase(&report->done, "but the old layout now does no better");
		return true;
	}
	return rename(MERGED_PROFILE, REJECTED_PROFILE) == 0 ||
	       fail_errno("cannot write '%s'", REJECTED_PROFILE);
}

static bool
swap_on_trial(struct loop *loop, struct report *report)
{
	struct rate before, after;
	uint64_t generation;

	if (!metric_measure(&loop->metric, &loop->target, &before))
		return false;
	if (before.value <= 0)
		return fail("metric: the count stands still, so no layout could be judged");
	loop->state.on_trial = true;
	if (!state_write(&loop->state) || !swap_in(loop, report, &generation) ||
	    !metric_measure(&loop->metric, &loop->target, &after))
		return false;
	add_phrase(&report->done, "work per CPU second %+.1f%%",
		   100 * (after.value / before.value - 1));
	if (rate_is_clearly_worse(after, before))
		return undo(loop, report, after);
	add_phrase(&report->done, "kept");
	return relayout_keep(loop, generation);
}

static bool
replace_layout(struct loop *loop, struct report *report)
{
	uint64_t generation;

	if (!relayout_build(loop))
		return false;
	if (loop->metric.command)
		return swap_on_trial(loop, report);
	return swap_in(loop, report, &generation) && relayout_keep(loop, generation);
}

static bool
take_steps(struct loop *loop, struct report *report)
{
	const char *reason_to_stay;
	uint64_t least, total;

	if (!relayout_settle(loop) || !profile_sample(loop, &least, &total))
		return false;
	add_phrase(&report->seen, "%" PRIu64 " branches", total);
	/* A nearly empty half would pass for great noise, and blind the next rounds. */
	if (total < loop->options->min_branches || least <= total / 10) {
		add_phrase(&report->done, "too few samples, no swap");
		return true;
	}
	if (!profile_merge(loop) || !find_reason_to_stay(loop, report, &reason_to_stay))
		return false;
	if (reason_to_stay && !loop->options->always_swap) {
		add_phrase(&report->done, "%s, no swap", reason_to_stay);
		return true;
	}
	return replace_layout(loop, report);
}

/* A step that fails because the target has gone, or at the user's wish, is no failure. */
static bool
recover(struct loop *loop, struct report *report)
{
	AUTO_FREE char *cause = xstrdup(failure());

	/* An exiting process gives up its memory, and so fails the tools, before it is gone. */
	const bool ending = !watch_rest(0.2);
	if (ending)
		add_phrase(&report->done, "%s", watch_ending());
	else
		add_phrase(&report->done, "failed: %s", cause);

	if (loop->state.on_trial && target_is_running(&loop->target)) {
		if (!relayout_settle(loop)) {
			add_phrase(&report->done, "then failed: %s", failure());
			return false;
		}
		add_phrase(&report->done, "back on the previous layout");
	}
	return ending;
}

bool
round_run(struct loop *loop)
{
	AUTO(report_deinit) struct report report = {0};

	loop->state.round++;
	const bool succeeded = take_steps(loop, &report) || recover(loop, &report);
	unlink(NEW_LAYOUT);
	printf("round %" PRIu64 ": %s%s%s\n", loop->state.round, report.seen ?: "",
	       report.seen ? ": " : "", report.done);
	finish_stdout();
	return succeeded;
}
