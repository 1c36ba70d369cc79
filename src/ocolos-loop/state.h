/* What the loop remembers across restarts, apart from profiles and layouts. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/diag.h"

#define STATE_FILE "state"

/* Tells one process from every other that has had, or will have, its pid. */
struct process_id {
	pid_t pid;
	uint64_t start_time;
	char boot[37];
};

struct state {
	uint64_t fingerprint; /* of the executable that the files at the top belong to, if any */
	/* Whose the directory is: the one process that is served, or else the loop's own. */
	struct process_id process;
	uint64_t round;      /* the last one begun for that process */
	uint64_t generation; /* in which it runs the kept layout, or 0 if it does not */
	bool on_trial;       /* a layout may be running that --metric has yet to approve */
};

MUST_CHECK bool process_id_init(struct process_id *id, pid_t pid);
bool process_ids_equal(const struct process_id *a, const struct process_id *b);

/* A missing file gives all zeros. */
MUST_CHECK bool state_read(struct state *state, const char *path);
/* To STATE_FILE in the current directory, whole or not at all. */
MUST_CHECK bool state_write(const struct state *state);
