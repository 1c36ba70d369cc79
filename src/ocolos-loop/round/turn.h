/* A round, and the turn that each build gets in it. */
#pragma once

#include "ocolos-loop/loop.h"

struct turn {
	struct build *build; /* the turn counts among its users */
	uint64_t branches[HALVES];
	double noise, drift; /* NAN until they are known */
	enum turn_outcome {
		TURN_OPEN,
		TURN_WAITING, /* no ground for a layout so far */
		TURN_STEADY,
		TURN_SWAPPED,
		TURN_UNDONE,
		TURN_REFUSED, /* the build cannot be laid out */
		TURN_FAILED,
	} outcome;
	char *seen, *done; /* its part of the round's line is "SEEN, SEEN: DONE, DONE" */
};

struct round {
	struct loop *loop;
	VEC(struct turn) turns;
	bool children_are_busy; /* those of a process that is served alone */
};

void round_deinit(struct round *round);

/* The build's turn, which is added if need be.  That invalidates pointers to the others. */
struct turn *round_turn(struct round *round, struct build *build);

void add_phrase(char **phrases, const char *format, ...) PRINTF_LIKE(2);

/* Ends the turn with failure(), unless the cause is that the loop or the processes are ending. */
void turn_fail(struct loop *loop, struct turn *turn);

static inline uint64_t
turn_branches(const struct turn *turn)
{
	return turn->branches[0] + turn->branches[1];
}

/* A nearly empty half would pass for great noise, and blind the next rounds. */
static inline bool
turn_has_enough_branches(const struct turn *turn, const struct options *options)
{
	const uint64_t total = turn_branches(turn);

	return total >= options->min_branches && turn->branches[0] > total / 10 &&
	       turn->branches[1] > total / 10;
}
