/*
 * A progress point: a function whose calls stand for the service's work.  Their number does not
 * depend on the layout.  Failures that mean "nothing to count" are of the kind FAILURE_EMPTY.
 */
#pragma once

#include "ocolos-loop/prove/call_counter.h"
#include "ocolos-loop/prove/workload.h"

struct progress_point {
	const struct workload *workload;
	struct program original;
	struct entry_finder finder;
	const struct function *function;
	double call_cost; /* CPU seconds */
};

/* Opens the original, and looks up the function if the workload names one.  Touches no process. */
MUST_CHECK bool progress_point_init(struct progress_point *point, const struct workload *workload);
void progress_point_deinit(struct progress_point *point);

/* Tries the named function on the service, or functions of the profile until one will do. */
MUST_CHECK bool progress_point_choose(struct progress_point *point);

/* The cost of counting is taken out of the CPU time. */
MUST_CHECK bool progress_point_measure(struct progress_point *point, double seconds,
				       struct window *ret);
