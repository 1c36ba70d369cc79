#include "ocolos-loop/round/decide.h"

#include <inttypes.h>
#include <unistd.h>

#include "ocolos-loop/build/profile.h"
#include "ocolos-loop/build/relayout.h"
#include "ocolos-loop/report/phase.h"
#include "ocolos-loop/report/prometheus.h"
#include "ocolos-loop/round/trial.h"
#include "ocolos-loop/run/files.h"

/* Halves that differ by more than they agree are no ground for a layout. */
static const double MOST_NOISE = 0.5;
/*
 * A layout is also made again if its profile missed this share of the branches, or this many
 * functions: each costs a cold page, however few its branches.  Some are always missed, so the
 * profile must have grown by this factor too.
 */
static const double MOST_UNSEEN = 0.005, LEAST_GROWTH = 1.25;
enum { MOST_UNSEEN_FUNCTIONS = 10 };

static void
stay(struct turn *turn, enum turn_outcome outcome, const char *reason)
{
	turn->outcome = outcome;
	add_phrase(&turn->done, "%s, no swap", reason);
}

static void
tell_of_swap(const struct loop *loop, struct turn *turn, const struct swaps *swaps)
{
	const struct build *const build = turn->build;
	const size_t running = roster_count_running(&loop->roster, build, build->wanted.serial);

	turn->outcome = TURN_SWAPPED;
	add_phrase(&turn->done, "swapped to generation %" PRIu64 ", pause %.1f ms",
		   swaps->generation, swaps->pause_ms);
	if (!serves_one_process(loop->options))
		add_phrase(&turn->done, "%zu of %zu processes", running, running + swaps->failed);
}

/* A saved layout that the process was given since the last round is this round's swap. */
static void
stay_steady(struct loop *loop, struct turn *turn)
{
	if (turn->build == loop->catalog.top && loop->swapper.restored.done)
		tell_of_swap(loop, turn, &loop->swapper.restored);
	else
		stay(turn, TURN_STEADY, "steady");
}

static bool
runs_kept_layout(const struct loop *loop, const struct build *build)
{
	return build->kept.path && file_exists(build->files[FILE_IN_USE]) &&
	       roster_count_running(&loop->roster, build, build->kept.serial);
}

/* Ends the turn if the merged profile is too thin, or like one that has had its chance. */
static bool
look_for_reason_to_stay(struct loop *loop, struct turn *turn)
{
	const struct build *const build = turn->build;
	struct profile_change halves, used = {.distance = 1}, rejected = {.distance = 1};
	const bool is_in_use = runs_kept_layout(loop, build);
	const bool was_rejected = file_exists(build->files[FILE_REJECTED]);

	if (!profile_compare(build, FILE_HISTORY, FILE_HISTORY + 1, &halves) ||
	    (is_in_use && !profile_compare(build, FILE_IN_USE, FILE_MERGED, &used)) ||
	    (was_rejected && !profile_compare(build, FILE_REJECTED, FILE_MERGED, &rejected)))
		return false;
	turn->noise = halves.distance;
	add_phrase(&turn->seen, "noise %.3f", turn->noise);
	if (is_in_use) {
		turn->drift = used.distance;
		add_phrase(&turn->seen, "drift %.3f", turn->drift);
	}

	const double within_chance = turn->noise + loop->options->drift;
	const bool missed_much =
		used.growth > LEAST_GROWTH &&
		(used.unseen > MOST_UNSEEN || used.unseen_functions > MOST_UNSEEN_FUNCTIONS);
	if (loop->options->always_swap)
		return true;
	if (turn->noise > MOST_NOISE)
		stay(turn, TURN_WAITING, "too noisy");
	else if (is_in_use && used.distance <= within_chance && !missed_much)
		stay_steady(loop, turn);
	else if (was_rejected && rejected.distance <= within_chance)
		stay(turn, TURN_STEADY, "like the profile whose layout was undone");
	return true;
}

/* The original needs no address space, so it can always be had. */
static bool
go_back(struct loop *loop, struct build *build)
{
	struct swaps swaps;

	return swap_build(&loop->swapper, build, build->kept, &swaps) ||
	       swap_build(&loop->swapper, build, choice_of_original(), &swaps) ||
	       fail_context("cannot undo the layout on trial");
}

static bool
set_on_trial(struct loop *loop, bool on_trial)
{
	loop->workdir.state.on_trial = on_trial;
	return loop_save(loop);
}

static bool
keep(struct loop *loop, struct build *build)
{
	loop->has_proof = false;
	return relayout_keep(build) && set_on_trial(loop, false);
}

static bool
undo(struct loop *loop, struct turn *turn)
{
	struct build *const build = turn->build;

	turn->outcome = TURN_UNDONE;
	add_phrase(&turn->done, "undone");
	series_add(SERIES_UNDONE, build->name, 1);
	return set_on_trial(loop, false) &&
	       file_rename(build->files[FILE_MERGED], build->files[FILE_REJECTED]);
}

static bool
replace_layout(struct loop *loop, struct turn *turn)
{
	struct build *const build = turn->build;
	const bool has_trial = loop->options->metric && !loop->options->prove;
	struct choice layout;
	struct swaps swaps;
	bool is_worse;

	if (has_trial && !trial_is_possible(loop))
		return false;
	phase_begin(0, "laying out %s", build->name);
	if (!relayout_make(build, &loop->tools, loop->options, &layout) ||
	    !set_on_trial(loop, has_trial))
		return false;
	phase_begin(0, "swapping %s", build->name);
	if (!swap_build(&loop->swapper, build, layout, &swaps))
		return false;
	tell_of_swap(loop, turn, &swaps);
	if (!has_trial)
		return keep(loop, build);
	if (!trial_judge(loop, turn, &is_worse))
		return false;
	if (is_worse)
		return undo(loop, turn);
	add_phrase(&turn->done, "kept");
	return keep(loop, build);
}

/* The new layout's file is about to go, so no process may be left wanting it. */
static void
recover(struct loop *loop, struct turn *turn, struct choice before)
{
	struct build *const build = turn->build;
	const bool was_swapped = turn->outcome == TURN_SWAPPED;

	if (build->wanted.path == build->files[FILE_NEW_LAYOUT])
		build->wanted = before;
	turn_fail(loop, turn);
	if (!loop->workdir.state.on_trial || !roster_user(&loop->roster, build))
		return;
	if ((was_swapped && !go_back(loop, build)) || !set_on_trial(loop, false)) {
		turn->outcome = TURN_FAILED;
		add_phrase(&turn->done, "then failed: %s", failure());
	} else if (was_swapped) {
		add_phrase(&turn->done, "back on the previous layout");
	}
}

void
decide(struct round *round, struct turn *turn)
{
	struct loop *const loop = round->loop;
	const struct choice before = turn->build->wanted;

	add_phrase(&turn->seen, "%" PRIu64 " branches", turn_branches(turn));
	if (!turn_has_enough_branches(turn, loop->options))
		stay(turn, TURN_WAITING,
		     round->children_are_busy ? "its children do the work (add --children)"
					      : "too few samples");
	else if (!profile_merge(turn->build, &loop->tools, loop->options->decay) ||
		 !look_for_reason_to_stay(loop, turn) ||
		 (turn->outcome == TURN_OPEN && !replace_layout(loop, turn)))
		recover(loop, turn, before);
	unlink(turn->build->files[FILE_NEW_LAYOUT]);
}
