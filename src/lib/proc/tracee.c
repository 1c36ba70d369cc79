#include "lib/proc/tracee.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/proc/procfs.h"

/* The kernel's own results for a system call that it means to restart. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

enum {
	SYSCALL_LENGTH = 2,
	SYSCALL_TRAP = SIGTRAP | 0x80,
	NAP_NS = 5 * MILLISECOND,
	LAST_WAIT_NS = 100 * MILLISECOND, /* for a thread that only needs a CPU to get there */
};

static long
request(int operation, pid_t tid, uintptr_t data)
{
	return syscall(SYS_ptrace, (long)operation, (long)tid, 0L, data);
}

void
tracee_prepare(void)
{
	sigset_t child;

	/* An ignored SIGCHLD, which exec preserves, is not even sent. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
}

static bool
has_exited(pid_t tid)
{
	struct proc_stat stat;

	return proc_read_stat(tid, tid, &stat) ? proc_stat_has_exited(&stat)
					       : failure_kind() == FAILURE_GONE;
}

int
tracee_seize(struct tracee *tracee, pid_t tid)
{
	*tracee = (struct tracee){.tid = tid};

	/* Without this option, a tracer that dies at a system call leaves a fatal SIGTRAP. */
	if (request(PTRACE_SEIZE, tid, PTRACE_O_TRACESYSGOOD) == 0) {
		tracee->state = TRACEE_RUNNING;
		return 0;
	}
	int error = errno;
	if (error != ESRCH && !has_exited(tid))
		return error;
	tracee->state = TRACEE_GONE;
	return ESRCH;
}

static bool
is_stopped(const struct tracee *tracee)
{
	return tracee->state == TRACEE_HELD || tracee->state == TRACEE_SYSCALL;
}

/* A request fails here only if the thread is dying, which the next wait reports. */
static void
resume(struct tracee *tracee, int signal_number)
{
	request(tracee->to_syscall ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid,
		(uintptr_t)signal_number);
	tracee->state = TRACEE_RUNNING;
}

void
tracee_interrupt(struct tracee *tracee)
{
	if (tracee->state != TRACEE_RUNNING && tracee->state != TRACEE_SYSCALL)
		return;
	tracee->to_syscall = false;
	tracee->interrupted = true;
	request(PTRACE_INTERRUPT, tracee->tid, 0);
	if (tracee->state == TRACEE_SYSCALL)
		resume(tracee, 0);
}

void
tracee_disarm(struct tracee *tracee)
{
	const bool was_set = tracee->tripwire.kind != TRIPWIRE_NONE;

	tripwire_remove(&tracee->tripwire);
	/* A signal that is on its way is better taken by us. */
	if (was_set && tracee->state == TRACEE_RUNNING)
		tracee_wait(tracee, tripwire_is_pending(&tracee->tripwire, tracee->tid)
					    ? clock_now() + LAST_WAIT_NS
					    : 0);
}

bool
tracee_stop_in_user_mode(struct tracee *tracee, uint64_t period)
{
	tracee_disarm(tracee);
	return tracee->state != TRACEE_RUNNING ||
	       tripwire_set_timer(&tracee->tripwire, tracee->tid, period);
}

bool
tracee_stop_on_waking(struct tracee *tracee, const struct proc_sleep *sleep)
{
	struct proc_sleep now;

	tracee_disarm(tracee);
	if (tracee->state != TRACEE_RUNNING)
		return true;
	if (!tripwire_set_breakpoint(&tracee->tripwire, tracee->tid, sleep))
		return false;
	if (proc_read_sleep(tracee->tid, tracee->tid, &now) && now.number == sleep->number &&
	    now.pc == sleep->pc && now.sp == sleep->sp)
		return true;
	tracee_disarm(tracee);
	return tracee->state != TRACEE_RUNNING ||
	       fail_as(FAILURE_BUSY, "thread %d woke meanwhile", tracee->tid);
}

bool
tracee_stop_after_call(struct tracee *tracee, const struct proc_sleep *call)
{
	tripwire_remove(&tracee->tripwire);
	if (!tripwire_set_breakpoint(&tracee->tripwire, tracee->tid, call))
		return false;
	tracee->tripped = false;
	resume(tracee, 0);
	return true;
}

void
tracee_run_to_syscall(struct tracee *tracee)
{
	if (!is_stopped(tracee))
		return;
	tracee->to_syscall = true;
	resume(tracee, 0);
}

bool
tracee_set_regs(struct tracee *tracee, const struct user_regs_struct *regs)
{
	if (request(PTRACE_SETREGS, tracee->tid, (uintptr_t)regs) != 0)
		return false;
	tracee->regs = *regs;
	return true;
}

/* These give EINTR after a mere stop, having done nothing; see signal(7).  close(2) is not one. */
static bool
is_safe_to_repeat(unsigned long long number)
{
	static const unsigned short calls[] = {
		SYS_accept,     SYS_accept4,      SYS_connect,      SYS_epoll_pwait,
		SYS_epoll_wait, SYS_epoll_pwait2, SYS_io_getevents, SYS_io_uring_enter,
		SYS_preadv2,    SYS_pwritev2,     SYS_read,         SYS_readv,
		SYS_recvfrom,   SYS_recvmmsg,     SYS_recvmsg,      SYS_rt_sigtimedwait,
		SYS_semop,      SYS_semtimedop,   SYS_sendfile,     SYS_sendmmsg,
		SYS_sendmsg,    SYS_sendto,       SYS_splice,       SYS_write,
		SYS_writev,
	};

	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
		if (calls[i] == number)
			return true;
	return false;
}

/* With ERESTARTNOHAND the program still gets its EINTR if a signal handler does run. */
static void
undo_eintr(struct tracee *tracee)
{
	struct user_regs_struct regs = tracee->regs;

	if ((long long)regs.rax != -EINTR || !is_safe_to_repeat(regs.orig_rax))
		return;
	regs.rax = (unsigned long long)-ERESTARTNOHAND;
	tracee_set_regs(tracee, &regs);
}

static bool
read_regs(struct tracee *tracee)
{
	return request(PTRACE_GETREGS, tracee->tid, (uintptr_t)&tracee->regs) == 0;
}

static void
note_held(struct tracee *tracee)
{
	if (!read_regs(tracee))
		return;
	tracee->state = TRACEE_HELD;
	tracee->interrupted = false;
	/* One that has fired is spent, and can wait until the thread is free. */
	if (!tracee->tripped)
		tripwire_remove(&tracee->tripwire);
	if (!tracee->job_stopped)
		undo_eintr(tracee);
}

static void
note_gone(struct tracee *tracee)
{
	tripwire_remove(&tracee->tripwire);
	tracee->state = TRACEE_GONE;
}

static bool
is_our_signal(const struct tracee *tracee)
{
	siginfo_t info;

	return tracee->tripwire.signals &&
	       request(PTRACE_GETSIGINFO, tracee->tid, (uintptr_t)&info) == 0 &&
	       tripwire_sent(&tracee->tripwire, &info);
}

static void
swallow_signal(struct tracee *tracee)
{
	siginfo_t info;

	/* Once the stop is consumed, the kernel forgets the signal even if we are killed. */
	waitid(P_PID, (id_t)tracee->tid, &info, WSTOPPED | WNOHANG | __WALL);
	if (tracee->to_syscall) {
		resume(tracee, 0);
		return;
	}
	tracee->tripped = true;
	note_held(tracee);
}

static bool
stops_job(int signal_number)
{
	return signal_number == SIGSTOP || signal_number == SIGTSTP || signal_number == SIGTTIN ||
	       signal_number == SIGTTOU;
}

static void
pass_signal(struct tracee *tracee, int signal_number)
{
	if (!tracee->to_syscall) {
		/* A signal that is ignored wakes a thread only because it has a tracer. */
		if (!stops_job(signal_number) && read_regs(tracee))
			undo_eintr(tracee);
		/* Any stop cancels a pending interrupt, and a handler would go round a breakpoint.
		 */
		if (tracee->interrupted || tracee->tripwire.kind == TRIPWIRE_BREAKPOINT)
			request(PTRACE_INTERRUPT, tracee->tid, 0);
	}
	resume(tracee, signal_number);
}

static void
note_stop(struct tracee *tracee, int status)
{
	const int signal_number = status & 0xff;
	const bool is_event = status >> 8 == PTRACE_EVENT_STOP;

	if (!is_event && signal_number != SYSCALL_TRAP) {
		if (is_our_signal(tracee))
			swallow_signal(tracee);
		else
			pass_signal(tracee, signal_number);
		return;
	}
	if (is_event)
		tracee->job_stopped = signal_number != SIGTRAP;
	if (is_event == tracee->to_syscall) {
		/* This is not the kind of stop that was asked for. */
		if (!tracee->to_syscall)
			request(PTRACE_INTERRUPT, tracee->tid, 0);
		resume(tracee, 0);
	} else if (is_event) {
		note_held(tracee);
	} else if (read_regs(tracee)) {
		tracee->state = TRACEE_SYSCALL;
	}
}

/* Returns false if the thread had nothing to report. */
static bool
poll_event(struct tracee *tracee)
{
	siginfo_t info = {0};

	if (waitid(P_PID, (id_t)tracee->tid, &info,
		   WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
		note_gone(tracee);
	} else if (info.si_pid == 0) {
		return false;
	} else if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED) {
		note_stop(tracee, info.si_status);
	} else {
		tracee->reaped = waitpid(tracee->tid, &tracee->wait_status, WNOHANG | __WALL) > 0;
		note_gone(tracee);
	}
	return true;
}

/* Returns false if no tracee did anything in that time. */
static bool
nap(uint64_t nanoseconds)
{
	struct timespec limit = {.tv_nsec = nanoseconds < NAP_NS ? (long)nanoseconds : NAP_NS};
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	return sigtimedwait(&child, NULL, &limit) == SIGCHLD;
}

enum tracee_state
tracee_wait(struct tracee *tracee, uint64_t deadline)
{
	while (tracee->state == TRACEE_RUNNING) {
		bool progressed = poll_event(tracee);
		uint64_t now = clock_now();

		if (now >= deadline)
			break;
		/* A first thread that exits before the others lingers, and wait(2) says nothing. */
		if (!progressed && !nap(deadline - now) && has_exited(tracee->tid)) {
			poll_event(tracee);
			note_gone(tracee);
		}
	}
	return tracee->state;
}

int
tracee_hold(struct tracee *tracee, pid_t tid, uint64_t deadline)
{
	int error = tracee_seize(tracee, tid);

	if (error != 0)
		return error;
	tracee_interrupt(tracee);
	if (tracee_wait(tracee, deadline) == TRACEE_HELD)
		return 0;
	return tracee->state == TRACEE_GONE ? ESRCH : ETIMEDOUT;
}

void
tracee_release(struct tracee *tracee)
{
	if (!is_stopped(tracee))
		return;
	if (request(PTRACE_DETACH, tracee->tid, 0) == 0) {
		tripwire_remove(&tracee->tripwire);
		tracee->state = TRACEE_FREE;
		return;
	}
	/* Only SIGKILL ends a stop.  Its parent hears of the death once we have collected it. */
	tracee->state = TRACEE_RUNNING;
	tracee_wait(tracee, clock_now() + LAST_WAIT_NS);
}

bool
tracee_was_asleep(const struct tracee *tracee)
{
	long long error = -(long long)tracee->regs.rax;

	return (long long)tracee->regs.orig_rax >= 0 &&
	       (error == ERESTARTSYS || error == ERESTARTNOINTR || error == ERESTARTNOHAND ||
		error == ERESTART_RESTARTBLOCK);
}

struct user_regs_struct
tracee_resume_regs(const struct tracee *tracee)
{
	struct user_regs_struct regs = tracee->regs;

	if (tracee_was_asleep(tracee)) {
		bool has_block = (long long)regs.rax == -ERESTART_RESTARTBLOCK;

		regs.rax = has_block ? SYS_restart_syscall : regs.orig_rax;
		regs.rip -= SYSCALL_LENGTH;
	}
	return regs;
}

void
tracee_avoid_restart_syscall(struct tracee *tracee)
{
	struct user_regs_struct regs = tracee->regs;

	if (!tracee_was_asleep(tracee) || (long long)regs.rax != -ERESTART_RESTARTBLOCK)
		return;
	regs.rax = (unsigned long long)-ERESTARTNOHAND;
	tracee_set_regs(tracee, &regs);
}
