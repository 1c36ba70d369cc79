/*
 * Which of two layouts does more work in a CPU second.
 *
 * A host's speed drifts by more than a layout gains, so the service alternates between the two in
 * short windows.  Each pair of windows runs in a random order and gives one observation.
 */
#pragma once

#include "ocolos-loop/prove/workload.h"

struct comparison {
	struct workload workload;
	/* Puts every process on the new layout, or on the one that it is compared with. */
	bool (*switch_to)(void *context, bool new_layout);
	void *context;
	double seconds;    /* the time to take, unless less will do or too few windows fit */
	bool needs_figure; /* go on until the gain is known closely, and not just its direction */
};

struct verdict {
	enum { VERDICT_UNCLEAR, VERDICT_BETTER, VERDICT_WORSE } kind;
	double gain, low, high; /* new over old, with a 95% interval */
	unsigned pairs;
	char unit[256]; /* what was counted, such as "calls of f" */
};

/* Finds a faulty command, or an unknown function (FAILURE_MISSING), early.  It needs no profile. */
MUST_CHECK bool workload_check(const struct workload *workload);

/*
 * Call it with the new layout running.  Afterwards that runs, unless it is worse.  After a failure
 * either may run; the kind is FAILURE_EMPTY if there was nothing to count.
 */
MUST_CHECK bool compare_layouts(const struct comparison *comparison, struct verdict *ret);

/* Prints the line of --prove, and sets the series.  With NULL it gives failure() as the reason. */
void report_proof(const struct verdict *verdict);
