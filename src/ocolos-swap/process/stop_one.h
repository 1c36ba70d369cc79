/* Stopping the process's threads one at a time, while the others run. */
#pragma once

#include "ocolos-swap/process/stop.h"

enum visit {
	VISIT_NEXT,   /* go on to the next thread */
	VISIT_ENOUGH, /* stop here */
	VISIT_FAILED,
};

struct visitor {
	/* Runs while the thread is held, so it must be quick. */
	enum visit (*held)(struct process *, struct tracee *, void *context);
	/* Optional: runs after the thread was released. */
	void (*released)(struct process *, void *context);
	void *context;
	/*
	 * Optional: runs first for a thread that sleeps, and cannot get back to user code
	 * meanwhile. After VISIT_NEXT the thread is woken for `held`, if that does it no harm.
	 */
	enum visit (*asleep)(struct process *, const struct stop *, void *context);
	/* The work can be done without, so it is not worth starting a call's timeout again. */
	bool is_optional;
	/* Optional: a call with a timeout is awaited until then at most, and never started again.
	 */
	uint64_t spares_timers_until;
};

/*
 * Holds one thread for the visitor.  It is passed over if it has exited, if another tracer keeps
 * it, or if it stays in a call that would return short.
 */
enum visit visit_thread(struct process *process, pid_t tid, const struct visitor *visitor);

/* The same for each thread that is not blocked, beginning with those that will mind it least. */
enum visit visit_threads(struct process *process, const struct visitor *visitor);
