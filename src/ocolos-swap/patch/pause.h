/* The one step for which all threads stand still: writing the entries and the vtables. */
#pragma once

#include "ocolos-swap/patch/patch.h"

struct pause_report {
	uint64_t longest; /* nanoseconds */
	size_t threads;
	bool stuck; /* the entries are written, but a thread cannot be let go: exit soon */
};

/* What remains in the patch are entries that some thread would not leave. */
MUST_CHECK bool pause_and_patch(struct process *process, struct patch *patch,
				struct pause_report *ret);
