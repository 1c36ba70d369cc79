/* How much of a build's profile lies in functions that can move, and what holds back the rest. */
#pragma once

#include "lib/bolt/program.h"
#include "lib/generation/obstacle.h"

struct held_back {
	double share; /* of the branches */
	size_t functions;
	const char *hottest;
};

struct prospect {
	struct program original; /* owns the names */
	/* OBSTACLE_NONE stands for the functions that can move. */
	struct held_back by_obstacle[OBSTACLE_COUNT];
	uint64_t movable_bytes; /* of those functions, as far as the profile met them */
};

MUST_CHECK bool prospect_init(struct prospect *prospect, const char *original, const char *profile);
void prospect_deinit(struct prospect *prospect);
