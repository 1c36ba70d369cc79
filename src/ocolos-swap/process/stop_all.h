/*
 * Keeping all of the process's threads out of user code at once.  The sleepers are seen to
 * beforehand, while the others run, so that the pause does not grow with their number.  Use it
 * inside tracer_run().
 */
#pragma once

#include "ocolos-swap/process/stop.h"

struct resume_points {
	uint64_t *items;
	size_t count, capacity;
};

struct stopped_thread {
	struct stop stop;
	bool is_inert;
	bool was_asleep; /* before the pause began */
	struct resume_points in_way;
};

struct stop_all {
	struct process *process;
	/* Whether it matters that a thread will resume at `pc`. */
	bool (*is_in_way)(void *context, uint64_t pc);
	void *context;

	VEC(struct stopped_thread) threads;
	struct table indexes; /* by thread id */
	VEC(size_t) awake;    /* the threads that the pause itself must stop */
	struct stack stack;
	uint64_t started;
};

/* Makes sure that the sleepers stop if they wake.  Nobody is kept waiting. */
MUST_CHECK bool stop_all_sleepers(struct stop_all *all);

/* Walks the stacks of the others, one at a time, since reading unwind tables is slow at first. */
void stop_all_rehearse(struct stop_all *all);

/* Takes them over from a sampler while they still run.  Fails as FAILURE_BUSY. */
MUST_CHECK bool stop_all_attach(struct stop_all *all);

/*
 * Begins the pause.  Fails as FAILURE_BUSY if some thread gets no CPU within `patience` or has
 * another tracer.  Whatever the result, stop_all_resume() must follow.
 */
MUST_CHECK bool stop_all_others(struct stop_all *all, uint64_t patience);

/* During the pause: where threads will resume in the way, and how many there are in all. */
size_t stop_all_inspect(struct stop_all *all, struct resume_points *ret_in_way, pid_t *ret_traced);

/* Ends the pause, and returns its length. */
uint64_t stop_all_resume(struct stop_all *all);

/* Waits, while letting go of each sleeper that wakes. */
void stop_all_idle(struct stop_all *all, uint64_t duration);

/* Withdraws from the sleepers.  Return from tracer_run() next. */
void stop_all_deinit(struct stop_all *all);
