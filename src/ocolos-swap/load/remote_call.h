/* Has one of the target's threads run a routine of the stub, while the others go on. */
#pragma once

#include "ocolos-swap/load/stub.h"
#include "ocolos-swap/process/process.h"

/* Whether the process has room for the stub and the processor can run it. */
MUST_CHECK bool inject_check(const struct process *process);

/*
 * Waits for a thread that is safe to borrow, and gives the routine's result.  After a failure, a
 * result of -EINPROGRESS means that a thread may be in the routine still.  It will go back to its
 * work by itself.
 */
MUST_CHECK bool inject(struct process *process, enum stub_routine routine,
		       const struct stub_arguments *arguments, int64_t *ret);
