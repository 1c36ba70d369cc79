/* Where a function is entered in a process: in its original, and in each generation. */
#pragma once

#include <sys/types.h>

#include "lib/bolt/program.h"

/* As many as a thread has hardware breakpoints. */
enum { MOST_ENTRY_POINTS = 4 };

/* Each call of the function passes exactly one of these. */
struct entry_points {
	uint64_t addresses[MOST_ENTRY_POINTS];
	size_t count; /* 0 if the process has gone, or does not map the build */
};

/* Start from all zeros but for the original. */
struct entry_finder {
	const struct program *original;
	VEC(struct mapped_file) files; /* each is read once */
};

void entry_finder_deinit(struct entry_finder *finder);

struct entry_points entry_points_of(struct entry_finder *finder, pid_t pid,
				    const struct function *function);
