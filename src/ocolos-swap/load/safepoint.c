#include "ocolos-swap/load/safepoint.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <linux/futex.h>
#include <linux/rseq.h>

/* Each thread begins with this many frames of libc, as clone3 and start_thread. */
enum { STARTING_FRAMES = 2 };

/*
 * The kernel aborts a restartable sequence only if the thread resumes inside it.  By way of the
 * stub, it would go on with the sequence after others had run on its CPU.
 */
static bool
is_in_restartable_sequence(const struct process *process, const struct tracee *tracee)
{
	struct __ptrace_rseq_configuration configuration;
	struct rseq_cs sequence;
	uint64_t pointer;

	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(configuration),
		   &configuration) < 0 ||
	    !configuration.rseq_abi_pointer)
		return false;
	if (!process_read(process, configuration.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
			  &pointer, sizeof(pointer)))
		return true;
	return pointer && (!process_read(process, pointer, &sequence, sizeof(sequence)) ||
			   tracee->regs.rip - sequence.start_ip < sequence.post_commit_offset);
}

bool
can_run_stub(const struct process *process, const struct tracee *tracee)
{
	return !is_in_restartable_sequence(process, tracee);
}

/* Asleep in a call that neither malloc nor the dynamic linker sleeps in. */
static bool
is_waiting_for_work(const struct tracee *tracee)
{
	enum { CONTENDED_LOCK = 2 };
	const struct user_regs_struct *const regs = &tracee->regs;

	if (!tracee_was_asleep(tracee))
		return false;
	switch (regs->orig_rax) {
	case SYS_clone:
	case SYS_clone3:
	case SYS_fork:
	case SYS_vfork:
		return false;
	case SYS_futex:
		return ((int)regs->rsi & FUTEX_CMD_MASK) != FUTEX_WAIT ||
		       (uint32_t)regs->rdx != CONTENDED_LOCK;
	default:
		return true;
	}
}

static bool
has_role(const struct frame *frame, enum object_role role)
{
	return frame->object && frame->object->role == role;
}

/* Whether the frame is the program's and its name has one of the words, or is yet to be known. */
static bool
may_be_named(const struct process *process, const struct frame *frame, const char *const *words)
{
	const struct function *const function =
		object_function(process, frame->object, frame_place(frame));

	if (!function)
		return has_role(frame, OBJECT_GENERATION) &&
		       frame->object->layout_state == LAYOUT_UNREAD;
	for (; *words; words++)
		if (strcasestr(function->name, *words))
			return true;
	return false;
}

bool
is_unwinding(const struct process *process, const struct stack *stack)
{
	static const char *const unwinder[] = {"_Unwind_", NULL};

	vec_for_each (frame, &stack->frames)
		if (has_role(frame, OBJECT_UNWINDER) || may_be_named(process, frame, unwinder))
			return true;
	return false;
}

/* Tail calls erase the frame of malloc itself, so these also name the insides of allocators. */
static const char *const runtime_words[] = {
	"alloc", "free", "memalign",   "arena",       "tcache", "heap_trim", "extent",
	"je_",   "tc_",  "mi_",        "_Znw",        "_Zna",   "_Zdl",      "_Zda",
	"fork",  "_dl_", "dl_iterate", "_frame_info", NULL,
};

bool
can_call_runtime(const struct process *process, const struct tracee *tracee,
		 const struct stack *stack, bool program_has_allocator)
{
	const struct frame *const frames = stack->frames.items;
	size_t inner = 0, outer = stack->frames.count;

	if (!stack->complete || stack->in_signal_handler || !tracee->regs.fs_base ||
	    is_unwinding(process, stack))
		return false;
	if (!has_role(&frames[outer - 1], OBJECT_LIBC)) /* _start, in any layout */
		outer--;
	for (int i = 0; i < STARTING_FRAMES && outer && has_role(&frames[outer - 1], OBJECT_LIBC);
	     i++)
		outer--;
	if (is_waiting_for_work(tracee))
		while (inner < outer && has_role(&frames[inner], OBJECT_LIBC))
			inner++;

	for (const struct frame *frame = frames + inner; frame < frames + outer; frame++) {
		if (has_role(frame, OBJECT_LIBC) || has_role(frame, OBJECT_LOADER) ||
		    has_role(frame, OBJECT_ALLOCATOR))
			return false;
		if (program_has_allocator && may_be_named(process, frame, runtime_words))
			return false;
	}
	/* With libc's frames alone, the thread is starting or exiting. */
	return inner < outer;
}
