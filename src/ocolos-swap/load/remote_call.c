#include "ocolos-swap/load/remote_call.h"

#include <sys/ptrace.h>
#include <sys/uio.h>

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "ocolos-swap/load/safepoint.h"
#include "ocolos-swap/process/stop_one.h"

struct injection {
	uint64_t stub;
	enum stub_routine routine;
	struct stub_frame frame;
	bool program_has_allocator;
	bool sleepers_only;
	struct stack stack;
	int64_t result;
};

/* Where the unused end of the object's last page of code begins, or 0. */
static uint64_t
slack_of(const struct object *object)
{
	const struct mapping *const mapping = &object->mapping;
	uint64_t used = 0;

	if (!object->image || object->role == OBJECT_GENERATION || mapping->shared)
		return 0;
	vec_for_each (segment, &object->image->segments) {
		const uint64_t start = segment->p_vaddr + object->bias;

		if (segment->p_type == PT_LOAD && start < mapping->end &&
		    start + segment->p_memsz > used)
			used = start + segment->p_memsz;
	}
	/* Debuggers read the vDSO's section headers from memory. */
	if (!mapping->inode && object->role != OBJECT_PROGRAM)
		used = mapping->start + object->image->header.e_shoff +
		       object->image->sections.count * sizeof(Elf64_Shdr);
	return used;
}

/*
 * The stub stays for good, since a thread that a killed swap left behind may be inside it.  So it
 * goes where nothing is ever unmapped, and into the executable only as a last resort.
 */
static uint64_t
find_room(const struct process *process)
{
	uint64_t last_resort = 0;

	vec_for_each (slot, &process->objects) {
		const struct object *const object = *slot;
		const uint64_t slack = slack_of(object);
		const uint64_t place = object->mapping.end - stub_code().size;

		if (!slack || slack > place)
			continue;
		if (object->role == OBJECT_PROGRAM)
			last_resort = place;
		else if (object->role == OBJECT_LIBC || object->role == OBJECT_LOADER ||
			 !object->mapping.inode)
			return place;
	}
	return last_resort;
}

bool
inject_check(const struct process *process)
{
	if (!stub_is_supported())
		return fail("this processor lacks the xsave instruction");
	return find_room(process) ||
	       fail("process %d has no %zu spare bytes after its code; relink it with some padding",
		    process->pid, stub_code().size);
}

static bool
install_stub(const struct process *process, uint64_t address)
{
	const struct bytes code = stub_code();
	AUTO_FREE uint8_t *present = xmalloc(code.size);

	return process_read(process, address, present, code.size) &&
	       (memcmp(present, code.data, code.size) == 0 ||
		process_write(process, address, code.data, code.size));
}

static bool
access_signal_mask(enum __ptrace_request request, pid_t tid, uint64_t *mask)
{
	return ptrace(request, tid, sizeof(*mask), mask) == 0;
}

/* Fails, having changed nothing that matters, if the stack has no room. */
static bool
enter_stub(struct injection *injection, struct tracee *tracee)
{
	struct stub_frame *const frame = &injection->frame;
	uint64_t all_signals = UINT64_MAX;

	frame->regs = tracee_resume_regs(tracee);
	const struct iovec local = {frame, stub_frame_size(frame)};
	const struct iovec remote = {(void *)stub_frame_address(frame), local.iov_len};
	const struct user_regs_struct regs =
		stub_entry_regs(injection->stub, injection->routine, frame);

	if (!access_signal_mask(PTRACE_GETSIGMASK, tracee->tid, &frame->signal_mask) ||
	    process_vm_writev(tracee->tid, &local, 1, &remote, 1, 0) != (ssize_t)local.iov_len ||
	    !tracee_set_regs(tracee, &regs))
		return false;
	/* Only now: from here on, the thread will restore its mask whatever becomes of us. */
	access_signal_mask(PTRACE_SETSIGMASK, tracee->tid, &all_signals);
	return true;
}

/*
 * Follows the thread to the stub's last system call, and then puts back the registers as they
 * were found.  That leaves it to the kernel whether a signal that came meanwhile interrupts a
 * sleep, which the stub would restart regardless.
 */
static bool
follow_stub(const struct process *process, struct injection *injection, struct tracee *tracee,
	    const struct user_regs_struct *found)
{
	const uint64_t deadline = clock_now() + process->timeout;
	bool finished = false;
	int64_t result;

	while (!finished && clock_now() < deadline) {
		tracee_run_to_syscall(tracee);
		if (tracee_wait(tracee, deadline) != TRACEE_SYSCALL)
			break;
		finished = stub_has_finished(injection->stub, &tracee->regs, &injection->result);
	}
	tracee_interrupt(tracee);
	const bool held = tracee_wait(tracee, clock_now() + process->timeout) == TRACEE_HELD;
	if (finished && held && stub_has_finished(injection->stub, &tracee->regs, &result))
		tracee_set_regs(tracee, found);
	if (finished && held)
		return true;
	injection->result = -EINPROGRESS;
	if (tracee->state == TRACEE_GONE)
		return fail("process %d has exited or started another program", process->pid);
	return fail("thread %d did not finish our call in time, and will go back to its work when "
		    "it has; try again",
		    tracee->tid);
}

static enum visit
try_thread(struct process *process, struct tracee *tracee, void *context)
{
	struct injection *const injection = context;
	const struct user_regs_struct found = tracee->regs;

	injection->stack.frames.count = 0;
	if ((injection->sleepers_only && !tracee_was_asleep(tracee)) ||
	    !can_run_stub(process, tracee))
		return VISIT_NEXT;
	if (injection->routine != STUB_ADVISE) {
		stack_walk(&injection->stack, process, tracee->tid, &found);
		if (!can_call_runtime(process, tracee, &injection->stack,
				      injection->program_has_allocator))
			return VISIT_NEXT;
	}
	if (!enter_stub(injection, tracee))
		return VISIT_NEXT;
	return follow_stub(process, injection, tracee, &found) ? VISIT_ENOUGH : VISIT_FAILED;
}

static void
learn_names(struct process *process, void *context)
{
	const struct injection *const injection = context;

	stack_read_layouts(&injection->stack, process);
}

bool
inject(struct process *process, enum stub_routine routine, const struct stub_arguments *arguments,
       int64_t *ret)
{
	struct injection injection = {
		.stub = find_room(process),
		.routine = routine,
		.frame.arguments = *arguments,
		.program_has_allocator =
			process_symbol(process, "malloc") || process_is_static(process),
		.sleepers_only = true, /* nobody misses a thread that has nothing to do */
	};
	const struct visitor visitor = {try_thread, learn_names, &injection};
	const uint64_t deadline = clock_now() + process->timeout;
	enum visit result;

	*ret = 0;
	if (!inject_check(process) || !install_stub(process, injection.stub))
		return false;
	while ((result = visit_threads(process, &visitor)) == VISIT_NEXT &&
	       clock_now() < deadline) {
		injection.sleepers_only = false;
		usleep(1000);
	}
	stack_deinit(&injection.stack);
	*ret = injection.result;
	if (result == VISIT_NEXT)
		return fail("no thread of process %d came to a point where it is safe to borrow; "
			    "try again, or raise --timeout",
			    process->pid);
	return result == VISIT_ENOUGH;
}
