#include "ocolos-swap/process/stop.h"

#include <sys/syscall.h>

#include <errno.h>
#include <unistd.h>

#include "lib/proc/traceable.h"

#define TIMER_PERIOD (50 * MICROSECOND)
/* A thread that has run for this long has left the call that it was last seen in. */
#define TIME_TO_LEAVE_CALL MILLISECOND

enum { MOST_LOOKS_IN_VAIN = 20 };

/* An entry of the process's `spared`. */
struct spared_thread {
	uint64_t tid, cpu_time;
};

bool
stop_attach(struct stop *stop, const struct process *process)
{
	const pid_t tid = stop->tracee.tid;

	if (stop->tracee.state != TRACEE_FREE)
		return true;
	const int error = tracee_seize(&stop->tracee, tid);
	if (!error || error == ESRCH)
		return true;
	/* We may read its memory, so the cause is a tracer, though that may have let go by now. */
	proc_explain_refusal(process->pid, tid);
	return fail_as(FAILURE_BUSY, "%s", failure());
}

bool
stop_attach_patiently(struct stop *stop, const struct process *process)
{
	for (const uint64_t deadline = clock_now() + SAMPLER_PATIENCE; !stop_attach(stop, process);
	     usleep(STOP_LOOK_INTERVAL / MICROSECOND))
		if (clock_now() >= deadline)
			return false;
	return true;
}

/* Such a call may yet add or remove a thread or a mapping, or has a child on the memory. */
static bool
changes_process(const struct proc_sleep *sleep)
{
	switch (sleep->number) {
	case SYS_clone:
	case SYS_clone3:
	case SYS_execve:
	case SYS_execveat:
	case SYS_exit:
	case SYS_fork:
	case SYS_mmap:
	case SYS_mremap:
	case SYS_munmap:
	case SYS_vfork:
		return true;
	default:
		return false;
	}
}

static bool
is_sleeping(struct stop *stop, const struct process *process)
{
	return proc_read_sleep(process->pid, stop->tracee.tid, &stop->sleep) &&
	       !changes_process(&stop->sleep);
}

/* A refusal takes time, so in the pause it is asked for again only where much depends on it. */
static bool
await_waking(struct stop *stop)
{
	if (stop->takes_no_breakpoint && sleep_interrupt_effect(&stop->sleep) != INTERRUPT_SHORTENS)
		return fail_as(FAILURE_UNSUPPORTED, "no breakpoint can await thread %d",
			       stop->tracee.tid);
	if (tracee_stop_on_waking(&stop->tracee, &stop->sleep))
		stop->asleep = stop->tracee.state == TRACEE_RUNNING;
	else if (sleep_ends_at_pc(&stop->sleep))
		stop->takes_no_breakpoint = failure_kind() == FAILURE_UNSUPPORTED;
	return stop->asleep;
}

bool
stop_if_sleeping(struct stop *stop, const struct process *process)
{
	return stop->asleep ||
	       (is_sleeping(stop, process) && stop_attach(stop, process) && await_waking(stop));
}

uint64_t
thread_cpu_time(const struct process *process, pid_t tid)
{
	struct thread_times times;

	return proc_thread_times(process->pid, tid, &times) ? times.running : 0;
}

/* One that was woken in such a call looks like any other that runs, so it is remembered. */
static void
interrupt_unless_it_suffers(struct stop *stop, struct process *process, bool sleeps)
{
	const uint64_t tid = (uint64_t)stop->tracee.tid;
	const struct spared_thread *const seen = table_find(&process->spared, &tid);

	if (sleeps)
		stop->spared = sleep_interrupt_effect(&stop->sleep) == INTERRUPT_SHORTENS;
	else
		stop->spared = seen && thread_cpu_time(process, stop->tracee.tid) <
					       seen->cpu_time + TIME_TO_LEAVE_CALL;
	if (!stop->spared)
		tracee_interrupt(&stop->tracee);
	else if (sleeps)
		table_get(&process->spared, struct spared_thread, &tid)->cpu_time =
			thread_cpu_time(process, stop->tracee.tid);
}

/* After a request has failed.  The C library blocks every signal now and then, for a moment. */
static bool
must_fall_back(struct stop *stop)
{
	struct proc_signals signals;

	if (stop->tracee.state != TRACEE_RUNNING || failure_kind() != FAILURE_BUSY)
		return stop->tracee.state == TRACEE_RUNNING;
	if (++stop->looks_in_vain <= MOST_LOOKS_IN_VAIN ||
	    !proc_read_signals(stop->tracee.tid, &signals) ||
	    (signals.blocked | signal_bit(SIGKILL) | signal_bit(SIGSTOP)) != UINT64_MAX)
		return false;
	tripwire_say_fallback();
	return true;
}

bool
stop_advance(struct stop *stop, struct process *process)
{
	struct tracee *const tracee = &stop->tracee;

	if (stop->asleep || tracee_wait(tracee, 0) != TRACEE_RUNNING)
		return true;

	const bool sleeps = is_sleeping(stop, process);
	if (tracee->interrupted) {
		/* It waits for a disk, perhaps.  The interrupt keeps until it is back. */
		stop->asleep = sleeps;
	} else if (sleeps) {
		if (!await_waking(stop) && must_fall_back(stop))
			interrupt_unless_it_suffers(stop, process, true);
	} else if (tracee->tripwire.kind != TRIPWIRE_TIMER &&
		   !tracee_stop_in_user_mode(tracee, TIMER_PERIOD) && must_fall_back(stop)) {
		interrupt_unless_it_suffers(stop, process, false);
	}
	/* An interrupted thread reads as sleeping once it has stopped, too. */
	if (stop->asleep && tracee->interrupted && tracee_wait(tracee, 0) != TRACEE_RUNNING)
		stop->asleep = false;
	return stop->asleep || tracee->state != TRACEE_RUNNING;
}

bool
stop_explain_delay(const struct stop *stop)
{
	if (stop->spared)
		return fail_as(
			FAILURE_BUSY,
			"thread %d stays in a read or write that an interrupt would cut short; "
			"allow perf_event_open(2), or try again when it is done",
			stop->tracee.tid);
	return fail_as(FAILURE_BUSY,
		       "thread %d did not stop in time; try again, or raise --timeout",
		       stop->tracee.tid);
}

void
stop_walk(const struct stop *stop, const struct process *process, struct stack *ret)
{
	if (stop->tracee.state == TRACEE_HELD)
		stack_walk(ret, process, stop->tracee.tid, &stop->tracee.regs);
	else
		stack_walk_from(ret, process, stop->tracee.tid, stop->sleep.pc, stop->sleep.sp);
}

void
stop_release(struct stop *stop)
{
	stop->asleep = false;
	if (tracee_wait(&stop->tracee, 0) == TRACEE_RUNNING)
		tracee_disarm(&stop->tracee);
	tracee_release(&stop->tracee);
}

/* A page fault or a vfork(2) may take for ever, and has no result that could change. */
bool
stop_is_unsettled(struct stop *stop, const struct process *process)
{
	return stop->tracee.state == TRACEE_RUNNING && stop->tracee.interrupted &&
	       !(proc_read_sleep(process->pid, stop->tracee.tid, &stop->sleep) &&
		 (stop->sleep.number < 0 || changes_process(&stop->sleep))) &&
	       proc_thread_lives(process->pid, stop->tracee.tid);
}

enum thread_kind
thread_kind(const struct process *process, pid_t tid)
{
	struct proc_stat stat;

	if (!proc_read_stat(process->pid, tid, &stat))
		return THREAD_GONE;
	if (proc_stat_has_exited(&stat))
		return tid == process->pid ? THREAD_INERT : THREAD_GONE;
	if (proc_is_kernel_thread(tid, &stat))
		return THREAD_INERT;
	return stat.state == 'D' ? THREAD_USER_BLOCKED : THREAD_USER;
}

bool
list_user_threads(const struct process *process, struct thread_ids *ret)
{
	size_t kept = 0;

	if (!proc_list_threads(process->pid, ret))
		return false;
	for (size_t i = 0; i < ret->count; i++)
		if (thread_kind(process, ret->items[i]) >= THREAD_USER)
			ret->items[kept++] = ret->items[i];
	ret->count = kept;
	return true;
}
