/* Where a thread can be borrowed. */
#pragma once

#include "lib/proc/tracee.h"
#include "ocolos-swap/process/unwind.h"

/* Whether a held thread can run the stub and carry on.  That is enough for a system call. */
bool can_run_stub(const struct process *process, const struct tracee *tracee);

/*
 * Whether it can also call the dynamic linker and the unwinder, which take locks and allocate:
 * no frame of the stack may be inside one of them or inside the allocator.
 */
bool can_call_runtime(const struct process *process, const struct tracee *tracee,
		      const struct stack *stack, bool program_has_allocator);

/* Whether an exception or a backtrace is under way, or might be for all that is known. */
bool is_unwinding(const struct process *process, const struct stack *stack);
