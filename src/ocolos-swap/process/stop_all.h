/* Stopping all of the target's threads at once. */
#pragma once

#include "ocolos-swap/process/stop_one.h"

struct world_thread {
	struct tracee tracee;
	/*
	 * It waits in the kernel, for a disk perhaps, and will stop before it runs another
	 * instruction.  Of its registers, only rip and rsp are known.
	 */
	bool blocked;
};

struct world {
	VEC(struct world_thread) threads;
	struct table attached; /* their ids */
	struct thread_ids listed;
	uint64_t started;
};

enum world_state {
	WORLD_STOPPED, /* each thread is held, blocked or gone */
	WORLD_BUSY,    /* some thread got no CPU in time or has another tracer, as failure() says */
	WORLD_FAILED,
};

/* Whatever the result, world_resume() must follow. */
enum world_state world_stop(struct world *world, const struct process *process, uint64_t patience);

/* Gives the length of the pause.  Fails if a thread is stuck in the kernel: exit soon then. */
MUST_CHECK bool world_resume(struct world *world, const struct process *process, uint64_t *ret);
