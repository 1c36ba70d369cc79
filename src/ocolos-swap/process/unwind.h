/*
 * Walks the stack of a thread that cannot run.  libdw reads the unwind tables, and the rule for
 * each address is kept, so that a second walk costs little more than reading the stack.
 */
#pragma once

#include <sys/user.h>

#include "ocolos-swap/process/process.h"

struct frame {
	uint64_t pc;
	/* Where `pc` is stored as a return address; 0 if the frame was interrupted at `pc`. */
	uint64_t slot;
	struct object *object; /* may be NULL */
};

struct stack {
	VEC(struct frame) frames; /* the innermost first */
	bool complete;            /* the walk reached the thread's first function */
	bool unwinding;           /* an exception may be under way */
	uint64_t last_sp;         /* of the last frame found */
};

/* An address inside the instruction that the frame is at. */
static inline uint64_t
frame_place(const struct frame *frame)
{
	return frame->slot ? frame->pc - 1 : frame->pc;
}

/* These replace what the stack held.  The second is for a thread that is not stopped. */
void stack_walk(struct stack *stack, const struct process *process, pid_t tid,
		const struct user_regs_struct *regs);
void stack_walk_from(struct stack *stack, const struct process *process, pid_t tid, uint64_t pc,
		     uint64_t sp);
void stack_deinit(struct stack *stack);

/*
 * Stands in for the rest of an incomplete walk: appends each word further up that points into
 * code, as if a frame had been interrupted there.
 */
void stack_guess_rest(struct stack *stack, const struct process *process, pid_t tid);
