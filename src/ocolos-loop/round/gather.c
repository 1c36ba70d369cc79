#include "ocolos-loop/round/gather.h"

#include <math.h>
#include <unistd.h>

#include "ocolos-loop/build/profile.h"
#include "ocolos-loop/report/phase.h"
#include "ocolos-loop/run/files.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/service/shares.h"

enum { ROUNDS_BEFORE_RETRY = 60 };

/* Of one CPU, for children to count as busy. */
static const double BUSY_SHARE = 0.05;
/* A round is recorded in slices of at most this many seconds, so that no recording grows large. */
static const double LONGEST_SLICE = 15;
/*
 * Most of a layout's gain comes from a coarse profile, and later rounds refine it.  So the first
 * round looks at its noise after every two of these slices, and ends when that is low enough.
 * It is more particular at the first look, when waiting costs least.
 */
static const double FIRST_SLICE = 2.5, LOW_NOISE = 0.3, BEARABLE_NOISE = 0.45;

static void
take_on(struct loop *loop, struct turn *turn)
{
	struct build *const build = turn->build;
	const uint64_t now = loop->workdir.state.round;

	if (build->is_taken_on || turn->outcome != TURN_OPEN)
		return;
	if (now < build->retry_round) {
		turn->outcome = TURN_WAITING;
		add_phrase(&turn->done, "refused earlier, no swap");
	} else if (!loop_take_on(loop, build)) {
		turn_fail(loop, turn);
	}
	if (turn->outcome == TURN_FAILED) {
		turn->outcome = TURN_REFUSED;
		build->retry_round = now + ROUNDS_BEFORE_RETRY;
	}
}

/* Turns come first and originals afterwards, since making one lets the roster change. */
static bool
choose_builds(struct round *round)
{
	struct loop *const loop = round->loop;

	if (!shares_add(&loop->roster, loop->sampler.recording))
		return false;
	vec_for_each (member, &loop->roster.members)
		vec_for_each (object, &(*member)->objects)
			if (object->build->is_taken_on || object_is_named(loop->options, object) ||
			    build_is_hot(&loop->catalog, object->build))
				round_turn(round, object->build);
	vec_for_each (turn, &round->turns)
		take_on(loop, turn);
	return true;
}

static void
convert(struct loop *loop, struct turn *turn, size_t half)
{
	const struct member *const user = roster_user(&loop->roster, turn->build);

	if (turn->outcome != TURN_OPEN || !user)
		return;

	AUTO_FREE char *root = member_own_root(user);
	if (!profile_add_recording(turn->build, &loop->tools, loop->sampler.recording, root, half,
				   &turn->branches[half]))
		turn_fail(loop, turn);
}

/* A service may be between two lives, or too young to have members yet. */
static bool
record(struct loop *loop, double seconds, bool *ret_recorded)
{
	const double deadline = watch_clock() + seconds;

	*ret_recorded = false;
	do {
		if (loop->roster.members.count) {
			*ret_recorded =
				loop_get_ready(loop) && sampler_record(&loop->sampler, seconds);
			if (*ret_recorded || failure_kind() != FAILURE_GONE)
				return *ret_recorded;
		}
		if (!watch_rest(0.1))
			return false;
	} while (watch_clock() < deadline);
	return true;
}

static bool
sample_slice(struct round *round, double seconds, size_t half)
{
	struct loop *const loop = round->loop;
	bool recorded;
	const bool succeeded =
		record(loop, seconds, &recorded) && (!recorded || choose_builds(round));

	if (succeeded && recorded)
		vec_for_each (turn, &round->turns)
			convert(loop, turn, half);
	if (loop->sampler.recording)
		unlink(loop->sampler.recording);
	return succeeded;
}

static bool
has_history(const struct loop *loop)
{
	vec_for_each (build, &loop->catalog.builds)
		if ((*build)->users && file_exists((*build)->files[FILE_HISTORY]))
			return true;
	return false;
}

/* The build with the most branches decides. */
static bool
is_good_enough(const struct round *round, double most_noise)
{
	const struct turn *hottest = NULL;
	struct profile_change change;

	vec_for_each (turn, &round->turns)
		if (turn->outcome == TURN_OPEN &&
		    (!hottest || turn_branches(turn) > turn_branches(hottest)))
			hottest = turn;
	return hottest && turn_has_enough_branches(hottest, round->loop->options) &&
	       profile_compare(hottest->build, FILE_FRESH, FILE_FRESH + 1, &change) &&
	       change.distance <= most_noise;
}

static bool
sample(struct round *round)
{
	const double duration = round->loop->options->duration;
	const bool hurries = !round->loop->options->has_duration && !has_history(round->loop);
	const size_t pairs =
		(size_t)ceil(duration / HALVES / (hurries ? FIRST_SLICE : LONGEST_SLICE));

	phase_begin(duration, "sampling");
	for (size_t slice = 0; slice < HALVES * pairs; slice++) {
		const size_t half = hurries ? slice % HALVES : slice / pairs;

		if (hurries && half == 0 &&
		    is_good_enough(round, slice > HALVES ? BEARABLE_NOISE : LOW_NOISE))
			break;
		if (!sample_slice(round, duration / (double)(HALVES * pairs), half))
			return false;
	}
	return true;
}

bool
gather(struct round *round)
{
	const struct options *const options = round->loop->options;

	if (!serves_one_process(options))
		return sample(round);

	const double began = watch_clock();
	const uint64_t ticks_before = descendants_cpu_ticks(options->selector.pid);
	if (!sample(round))
		return false;

	const double ticks =
		(double)descendants_cpu_ticks(options->selector.pid) - (double)ticks_before;
	round->children_are_busy =
		ticks / (double)sysconf(_SC_CLK_TCK) > BUSY_SHARE * (watch_clock() - began);
	return true;
}
