#include "ocolos-loop/round/round.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "ocolos-loop/report/events.h"
#include "ocolos-loop/report/phase.h"
#include "ocolos-loop/report/prometheus.h"
#include "ocolos-loop/round/decide.h"
#include "ocolos-loop/round/gather.h"
#include "ocolos-loop/round/trial.h"
#include "ocolos-loop/run/watch.h"

static const char *const outcome_names[] = {
	[TURN_OPEN] = "waiting",    [TURN_WAITING] = "waiting", [TURN_STEADY] = "steady",
	[TURN_SWAPPED] = "swapped", [TURN_UNDONE] = "undone",   [TURN_REFUSED] = "refused",
	[TURN_FAILED] = "failed",
};

static int
compare_heat(const void *a, const void *b)
{
	return COMPARE(turn_branches(b), turn_branches(a));
}

/* A build that fails beside others that are served fails no round, unless the user named it. */
static bool
went_well(const struct round *round)
{
	bool any_failed = false, any_refused = false, any_served = false, any_waiting = false;

	vec_for_each (turn, &round->turns) {
		if (turn->outcome == TURN_FAILED && turn->build == round->loop->catalog.top)
			return false;
		any_failed |= turn->outcome == TURN_FAILED;
		any_refused |= turn->outcome == TURN_REFUSED;
		any_waiting |= turn->outcome == TURN_WAITING;
		any_served |= turn->outcome >= TURN_STEADY && turn->outcome <= TURN_UNDONE;
	}
	return any_served || (!any_failed && (any_waiting || !any_refused));
}

static void
append_turn(char **line, const char *separator, const struct turn *turn, bool with_name)
{
	AUTO_FREE char *so_far = *line;

	*line = xasprintf("%s%s%s%s%s%s%s", so_far, separator, with_name ? turn->build->name : "",
			  with_name ? ": " : "", turn->seen ?: "", turn->seen ? ": " : "",
			  turn->done);
}

static void
report_turn(const struct loop *loop, const struct turn *turn)
{
	const struct build *const build = turn->build;

	report_event("build", NULL, NUMBER_FIELD("round", loop->workdir.state.round),
		     TEXT_FIELD("object", build->name), TEXT_FIELD("directory", build->directory),
		     TEXT_FIELD("outcome", outcome_names[turn->outcome]),
		     NUMBER_FIELD("branches", turn_branches(turn)),
		     NUMBER_FIELD("noise", turn->noise), NUMBER_FIELD("drift", turn->drift));
	series_add(SERIES_BRANCHES, build->name, (double)turn_branches(turn));
	if (!isnan(turn->noise))
		series_set(SERIES_NOISE, build->name, turn->noise);
	if (!isnan(turn->drift))
		series_set(SERIES_DRIFT, build->name, turn->drift);
}

/* `whole` stands for the round where no build has anything to tell. */
static void
report(const struct round *round, const struct turn *whole, bool succeeded)
{
	const struct loop *const loop = round->loop;
	const struct build *const top = loop->catalog.top;
	AUTO_FREE char *line = xasprintf("round %" PRIu64, loop->workdir.state.round);
	unsigned parts = 0;

	vec_for_each (turn, &round->turns)
		if (turn->done && turn->build == top && !whole->done)
			append_turn(&line, parts++ ? "; " : ": ", turn, false);
	if (whole->done)
		append_turn(&line, parts++ ? "; " : ": ", whole, false);
	vec_for_each (turn, &round->turns) {
		if (turn->done && turn->build != top && !whole->done &&
		    (turn_branches(turn) || turn->outcome != TURN_WAITING || !parts))
			append_turn(&line, parts++ ? "; " : ": ", turn, true);
		report_turn(loop, turn);
	}
	if (!parts)
		append_turn(
			&line, ": ",
			&(struct turn){.seen = "0 branches", .done = "too few samples, no swap"},
			false);
	phase_end();
	report_event("round", line, NUMBER_FIELD("round", loop->workdir.state.round),
		     NUMBER_FIELD("processes", loop->roster.members.count),
		     FLAG_FIELD("failed", !succeeded));
}

static bool
begin(struct loop *loop)
{
	loop->workdir.state.round++;
	roster_review(&loop->roster);
	swap_newcomers(&loop->swapper);
	return loop_save(loop);
}

/* There is no work to count in a round that found next to none. */
static bool
wants_proof(const struct round *round)
{
	const struct loop *const loop = round->loop;

	vec_for_each (turn, &round->turns)
		if (turn->outcome == TURN_SWAPPED || turn->outcome == TURN_STEADY)
			return loop->options->prove && !loop->has_proof && !watch_ending();
	return false;
}

bool
round_run(struct loop *loop)
{
	AUTO(round_deinit) struct round round = {loop};
	struct turn whole = {0};

	if (!begin(loop) || !gather(&round))
		turn_fail(loop, &whole);
	vec_sort(&round.turns, compare_heat);
	vec_for_each (turn, &round.turns)
		if (!whole.done && turn->outcome == TURN_OPEN)
			decide(&round, turn);

	bool succeeded = whole.done ? whole.outcome != TURN_FAILED : went_well(&round);
	report(&round, &whole, succeeded);
	free(whole.done);
	loop->swapper.restored = (struct swaps){0};
	if (wants_proof(&round) && !trial_prove(&round) && !watch_ending())
		succeeded = false;
	phase_end();
	if (!catalog_make_room(&loop->catalog, 0))
		say("warning: %s", failure());
	series_add(SERIES_ROUNDS, NULL, 1);
	series_add(SERIES_FAILED_ROUNDS, NULL, !succeeded);
	series_set(SERIES_LAST_ROUND, NULL, (double)time(NULL));
	return succeeded;
}
