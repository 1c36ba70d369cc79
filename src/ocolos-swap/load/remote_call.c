#include "ocolos-swap/load/remote_call.h"

#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/proc/tracer.h"
#include "ocolos-swap/load/stub.h"
#include "ocolos-swap/process/stop_one.h"
#include "ocolos-swap/process/unwind.h"

/* Requests that older C libraries do not name. */
enum { GET_SIGNAL_MASK = 0x420a, SET_SIGNAL_MASK = 0x420b, GET_RSEQ_CONFIGURATION = 0x420f };

enum { RETRY_MICROSECONDS = 1000 };

static uint64_t
stub_offset(const uint8_t *label)
{
	return (uintptr_t)label - (uintptr_t)stub_start;
}

static uint64_t
stub_size(void)
{
	return stub_offset(stub_frame) + sizeof(struct stub_frame);
}

/* The unused end of the object's last page of code. */
static struct address_range
slack_of(const struct object *object)
{
	const struct image *const image = object->image;
	uint64_t used = 0;

	if (!image || object->mapping.shared)
		return (struct address_range){0};
	vec_for_each (segment, &image->segments) {
		const uint64_t start = segment->p_vaddr + object->bias;

		if (segment->p_type == PT_LOAD &&
		    start < roundup(object->code.end, (uint64_t)PAGE_BYTES))
			used = MAX(used, start + segment->p_memsz);
	}
	/* Debuggers read the vDSO's section headers from memory. */
	if (strcmp(object->mapping.path, "[vdso]") == 0)
		used = object->mapping.start + image->header.e_shoff +
		       image->sections.count * sizeof(Elf64_Shdr);
	return (struct address_range){used, roundup(object->code.end, (uint64_t)PAGE_BYTES)};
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
		const struct address_range slack = slack_of(object);

		if (slack.start + stub_size() > slack.end)
			continue;
		if (object == process->executable)
			last_resort = slack.start;
		else if (object->role == OBJECT_LIBC || object->role == OBJECT_LOADER ||
			 strcmp(object->mapping.path, "[vdso]") == 0)
			return slack.start;
	}
	return last_resort;
}

bool
remote_check(const struct process *process)
{
	return find_room(process) ||
	       fail_as(FAILURE_UNSUPPORTED,
		       "process %d has no %zu spare bytes after its code; relink it with some padding",
		       process->pid, stub_size());
}

static bool
remote_write(const struct remote *remote, uint64_t address, const void *data, size_t size)
{
	return process_write_text(remote->process, remote->tracee->tid, address, data, size);
}

static bool
fail_lost(const struct remote *remote)
{
	if (remote->tracee->state == TRACEE_GONE)
		return fail_as(FAILURE_GONE, "process %d has exited or started another program",
			       remote->process->pid);
	return fail_as(FAILURE_BUSY,
		       "thread %d did not finish our call in time, and will go back to its work "
		       "when it has; try again",
		       remote->tracee->tid);
}

static bool
access_signal_mask(int request, pid_t tid, uint64_t *mask)
{
	return syscall(SYS_ptrace, request, tid, sizeof(*mask), mask) == 0;
}

static bool
write_stub(const struct remote *remote)
{
	const struct user_regs_struct regs = tracee_resume_regs(remote->tracee);
	struct stub_frame frame = {
		regs.rax, regs.rbx, regs.rcx, regs.rdx,
		regs.rsi, regs.rdi, regs.r8,  regs.r9,
		regs.r10, regs.r11, regs.rip, .tid = (uint64_t)remote->tracee->tid,
	};

	if (!access_signal_mask(GET_SIGNAL_MASK, remote->tracee->tid, &frame.signal_mask))
		return fail_errno("cannot read the signal mask of thread %d", remote->tracee->tid);
	return remote_write(remote, remote->stub, stub_start, stub_offset(stub_frame)) &&
	       remote_write(remote, remote->stub + stub_offset(stub_frame), &frame, sizeof(frame));
}

static bool
run_to_syscall(const struct remote *remote)
{
	tracee_run_to_syscall(remote->tracee);
	return tracee_wait(remote->tracee, clock_now() + remote->process->timeout) ==
		       TRACEE_SYSCALL ||
	       fail_lost(remote);
}

static bool
call_by_way_of(struct remote *remote, const uint8_t *entry, const struct system_call *call,
	       int64_t *ret)
{
	struct user_regs_struct regs = remote->found;
	uint64_t all_signals = UINT64_MAX;

	regs.rip = remote->stub + stub_offset(entry);
	regs.orig_rax = -1ULL; /* so that the kernel restarts nothing */
	regs.rbx = remote->scratch;
	regs.rax = call->number;
	regs.rdi = call->arguments[0];
	regs.rsi = call->arguments[1];
	regs.rdx = call->arguments[2];
	regs.r10 = call->arguments[3];
	regs.r8 = call->arguments[4];
	regs.r9 = call->arguments[5];
	if (!remote->is_in_stub && !write_stub(remote))
		return false;
	if (!tracee_set_regs(remote->tracee, &regs))
		return fail_lost(remote);
	/* Only now: from here on, the thread will restore its mask whatever becomes of us. */
	if (!remote->is_in_stub)
		access_signal_mask(SET_SIGNAL_MASK, remote->tracee->tid, &all_signals);
	remote->is_in_stub = true;

	for (int stops = 0; stops < 2; stops++) /* on entering the call, and on leaving it */
		if (!run_to_syscall(remote))
			return false;
	*ret = (int64_t)remote->tracee->regs.rax;
	return true;
}

bool
remote_call(struct remote *remote, const struct system_call *call, int64_t *ret)
{
	return call_by_way_of(remote, remote->scratch ? stub_call_with_scratch : stub_call, call,
			      ret);
}

bool
remote_open(struct remote *remote, const struct system_call *call, int64_t *ret)
{
	if (!call_by_way_of(remote, stub_call_for_file, call, ret))
		return false;
	/* The thread would note it next, but another call may come first. */
	const int32_t descriptor = (int32_t)*ret;
	return process_write(remote->process, remote->scratch + STUB_DESCRIPTORS_OFFSET,
			     &descriptor, sizeof(descriptor));
}

bool
remote_map_scratch(struct remote *remote, struct bytes contents)
{
	const struct system_call call =
		SYSTEM_CALL(mmap, 0, STUB_SCRATCH_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0);
	int64_t result;

	if (!call_by_way_of(remote, stub_call_for_scratch, &call, &result))
		return false;
	if (result < 0)
		return fail("process %d cannot map another page: %s; raise its limits",
			    remote->process->pid, strerror((int)-result));
	remote->scratch = (uint64_t)result;
	return process_write(remote->process, remote->scratch, contents.data, contents.size);
}

/*
 * Follows the thread to the stub's last system call, and then puts back the registers as they were
 * found.  That leaves it to the kernel whether a signal that came meanwhile interrupts a sleep,
 * which the stub would restart regardless.
 */
static bool
leave_stub(const struct remote *remote)
{
	struct tracee *const tracee = remote->tracee;
	const uint64_t unblocked = remote->stub + stub_offset(stub_unblocked);
	const uint64_t owner =
		remote->stub + stub_offset(stub_frame) + offsetof(struct stub_frame, tid);

	while (tracee->state == TRACEE_SYSCALL && tracee->regs.rip != unblocked &&
	       run_to_syscall(remote))
		;
	tracee_interrupt(tracee);
	if (tracee_wait(tracee, clock_now() + remote->process->timeout) != TRACEE_HELD ||
	    tracee->regs.rip != unblocked || !tracee_set_regs(tracee, &remote->found))
		return fail_lost(remote);
	return remote_write(remote, owner, &(uint64_t){0}, sizeof(uint64_t));
}

/*
 * The kernel aborts a restartable sequence only if the thread resumes inside it.  By way of the
 * stub, it would go on with the sequence after others had run on its CPU.
 */
static bool
is_in_restartable_sequence(const struct process *process, const struct tracee *tracee)
{
	/* The parts of <linux/rseq.h> and <linux/ptrace.h> that matter here. */
	struct {
		uint64_t area, rest[2];
	} configuration;
	struct {
		uint64_t cpu, sequence;
	} area;
	struct {
		uint64_t version, start, length;
	} sequence;

	if (syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(configuration),
		    &configuration) < 0 ||
	    !configuration.area)
		return false;
	if (!process_read(process, configuration.area, &area, sizeof(area)))
		return true;
	return area.sequence &&
	       (!process_read(process, area.sequence, &sequence, sizeof(sequence)) ||
		tracee->regs.rip - sequence.start < sequence.length);
}

struct errand {
	uint64_t stub;
	remote_work *work;
	void *context;
};

static enum visit
run_errand(struct process *process, struct tracee *tracee, void *context)
{
	const struct errand *const errand = context;
	struct remote remote = {process, tracee, errand->stub, .found = tracee->regs};

	if (is_in_restartable_sequence(process, tracee))
		return VISIT_NEXT;
	const bool worked = errand->work(&remote, errand->context);
	return (!remote.is_in_stub || leave_stub(&remote)) && worked ? VISIT_ENOUGH : VISIT_FAILED;
}

/* A signal handler may have interrupted the stub's last instructions. */
static enum visit
look_outside_stub(struct process *process, struct tracee *tracee, void *context)
{
	const uint64_t *const stub = context;
	AUTO(stack_deinit) struct stack stack = {0};

	stack_walk(&stack, process, tracee->tid, &tracee->regs);
	vec_for_each (frame, &stack.frames)
		if (frame->pc - *stub < stub_size())
			return VISIT_NEXT;
	return VISIT_ENOUGH;
}

/* The stub has one frame, and a thread that a killed swap left behind may yet need it. */
static enum visit
await_vacancy(struct process *process, uint64_t stub)
{
	const struct visitor visitor = {.held = look_outside_stub, .context = &stub};
	AUTO_FREE uint8_t *present = xmalloc(stub_size());
	struct stub_frame frame;

	if (!process_read(process, stub, present, stub_size()))
		return VISIT_FAILED;
	memcpy(&frame, present + stub_offset(stub_frame), sizeof(frame));
	if (memcmp(present, stub_start, stub_offset(stub_frame)) != 0 || !frame.tid ||
	    thread_kind(process, (pid_t)frame.tid) < THREAD_USER)
		return VISIT_ENOUGH;
	return visit_thread(process, (pid_t)frame.tid, &visitor);
}

/* Once through the threads. */
static enum visit
try_errand(struct process *process, struct errand *errand, bool is_optional)
{
	const struct visitor visitor = {run_errand, .context = errand, .is_optional = is_optional};
	const enum visit vacancy = await_vacancy(process, errand->stub);

	return vacancy == VISIT_ENOUGH ? visit_threads(process, &visitor) : vacancy;
}

bool
remote_run_if_convenient(struct process *process, remote_work *work, void *context)
{
	struct errand errand = {find_room(process), work, context};

	return !errand.stub || try_errand(process, &errand, true) != VISIT_FAILED;
}

bool
remote_run(struct process *process, remote_work *work, void *context)
{
	struct errand errand = {find_room(process), work, context};
	const uint64_t deadline = clock_now() + process->timeout;

	if (!remote_check(process))
		return false;
	for (; clock_now() < deadline; usleep(RETRY_MICROSECONDS)) {
		const enum visit result = try_errand(process, &errand, false);

		if (result != VISIT_NEXT)
			return result == VISIT_ENOUGH;
	}
	return fail_as(
		FAILURE_BUSY,
		"no thread of process %d could be borrowed, since each is traced or in a system "
		"call that a stop would cut short; try again when it has work to do",
		process->pid);
}

struct write_list {
	const struct process *process;
	const struct remote_write *items;
	size_t count;
};

/* Attaches only where the kernel demands it, since a sampler may have the thread. */
static bool
attach_and_write(void *context)
{
	const struct write_list *const writes = context;
	const struct process *const process = writes->process;
	struct stop stop = {.tracee.tid = proc_live_thread(process->pid)};
	bool is_attached = false;

	vec_for_each (write, writes) {
		if (!is_attached &&
		    process_write(process, write->address, write->data, write->size))
			continue;
		is_attached = is_attached || stop_attach(&stop, process);
		if (!is_attached || !process_write_text(process, stop.tracee.tid, write->address,
							write->data, write->size))
			return false;
	}
	return true;
}

bool
remote_write_all(const struct process *process, const struct remote_write *writes, size_t count)
{
	return tracer_run(attach_and_write, &(struct write_list){process, writes, count});
}
