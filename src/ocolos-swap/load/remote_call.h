/*
 * Has one of the target's threads make system calls, while the others go on.  A system call takes
 * none of the target's locks and needs no stack, so nearly any thread will do at any moment.
 */
#pragma once

#include "lib/proc/tracee.h"
#include "ocolos-swap/load/seccomp_eval.h"
#include "ocolos-swap/process/process.h"

/* A borrowed thread. */
struct remote {
	struct process *process;
	struct tracee *tracee;
	uint64_t stub;
	uint64_t scratch; /* 0 until remote_map_scratch() */
	bool is_in_stub;
	struct user_regs_struct found;
};

typedef bool remote_work(struct remote *remote, void *context);

/* Whether the process has room for the stub. */
MUST_CHECK bool remote_check(const struct process *process);

/*
 * Holds a thread for `work`, which must be quick, and gives its result.  After a failure exit soon:
 * the thread may be in a call still, and will go back to its work when that returns.
 */
MUST_CHECK bool remote_run(struct process *process, remote_work *work, void *context);

/* For work that can be left undone: it succeeds as well if no thread is to be had just now. */
MUST_CHECK bool remote_run_if_convenient(struct process *process, remote_work *work, void *context);

/* False if the thread is lost.  A call that fails gives a negated errno value in `ret`. */
MUST_CHECK bool remote_call(struct remote *remote, const struct system_call *call, int64_t *ret);

/*
 * Maps a page for the arguments of later calls, and fills its start with `contents`.  The page is
 * unmapped when the work ends, and the descriptors that it lists (see stub.h) are closed.
 */
MUST_CHECK bool remote_map_scratch(struct remote *remote, struct bytes contents);

/* Like remote_call(), for a call that gives a descriptor.  That is entered first in the list. */
MUST_CHECK bool remote_open(struct remote *remote, const struct system_call *call, int64_t *ret);

struct remote_write {
	uint64_t address;
	const void *data;
	size_t size;
};

/* Writes to read-only pages in order.  It stops no thread. */
MUST_CHECK bool remote_write_all(const struct process *process, const struct remote_write *writes,
				 size_t count);
