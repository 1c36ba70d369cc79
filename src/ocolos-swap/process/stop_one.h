/* Stopping the target's threads one at a time, while the others run. */
#pragma once

#include "lib/proc/tracee.h"
#include "ocolos-swap/process/process.h"

enum thread_kind {
	THREAD_GONE,
	THREAD_INERT, /* a main thread that has exited, or the kernel's worker for io_uring */
	THREAD_USER,
	THREAD_USER_BLOCKED, /* in a wait that no signal ends, as for a disk */
};

enum thread_kind thread_kind(const struct process *process, pid_t tid);

/* The threads that run the program's code. */
MUST_CHECK bool list_user_threads(const struct process *process, struct thread_ids *ret);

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
};

/*
 * Holds one thread for the visitor.  A thread that has exited, or that a sampler has at the
 * moment, is passed over.  After VISIT_FAILED exit soon: a thread may be yet to stop.
 */
enum visit visit_thread(struct process *process, pid_t tid, const struct visitor *visitor);

/* The same for each thread in turn, but for those that are blocked. */
enum visit visit_threads(struct process *process, const struct visitor *visitor);
