/* What the loop remembers across restarts, apart from profiles and layouts. */
#pragma once

#include "ocolos-loop/process.h"

#define STATE_FILE "state"

struct state {
	uint64_t fingerprint; /* of the executable that the directory's files belong to */
	struct process_id process;
	uint64_t round;      /* the last one begun on that process */
	uint64_t generation; /* the one that runs the kept layout, or 0 if none does */
	bool on_trial;       /* a layout may be running that --metric has yet to approve */
};

/* A missing file gives all zeros. */
MUST_CHECK bool state_read(struct state *state, const char *path);
/* To STATE_FILE in the current directory, whole or not at all. */
MUST_CHECK bool state_write(const struct state *state);
