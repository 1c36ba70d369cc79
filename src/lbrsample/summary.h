/* What became of the attempts to sample. */
#pragma once

#include "lbrsample/emulator/emulator.h"

/* Why an attempt gave no burst, or one that could not be used. */
enum miss {
	MISSED_IN_KERNEL,
	MISSED_TRACED,
	MISSED_REFUSED,
	MISSED_CODE_CHANGED,
	MISSED_EXIT,
	MISS_COUNT
};

struct summary {
	uint64_t samples, branches;
	uint64_t elapsed, held, longest_hold; /* nanoseconds */
	uint64_t endings[ENDING_COUNT], misses[MISS_COUNT];
	bool found_process; /* the service had one at some time */
	int wait_status; /* of the process that was named, if it exited while we were stopping it;
			    else 0 */
	/* The last instruction that could not be run. */
	const char *unsupported;
	uint64_t unsupported_address;
};

void summary_print(const struct summary *summary);
