/*
 * Counts the calls of one function with hardware breakpoints, which need no PMU and change nothing
 * in the target.  Threads and processes that are born meanwhile are counted with their parents.
 */
#pragma once

#include "lib/proc/procfs.h"
#include "ocolos-loop/prove/entry_points.h"

/* All zeros is closed.  Only one may be open at a time. */
struct call_counter {
	VEC(struct counted_thread) threads;
};

struct call_count {
	double calls;
	double cpu_seconds;     /* of all threads, the breakpoints' cost included */
	double callers_seconds; /* of those that made a call */
};

/* Starts counting.  The kind of failure is FAILURE_EMPTY if the system forbids it. */
MUST_CHECK bool call_counter_init(struct call_counter *counter, struct entry_finder *finder,
				  const struct thread_ids *processes,
				  const struct function *function);
void call_counter_deinit(struct call_counter *counter);

/* The totals so far. */
struct call_count call_counter_read(const struct call_counter *counter);

/* The CPU seconds that counting one call costs its thread, measured on a function of our own. */
MUST_CHECK bool call_counter_cost(double *ret);
