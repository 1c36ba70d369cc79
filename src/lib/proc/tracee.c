#include "lib/proc/tracee.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/clock.h"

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
	NAP_NS = 5 * 1000 * 1000,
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

/* A first thread that exits before the others lingers, and wait(2) says nothing of it. */
static bool
has_exited(pid_t tid)
{
	char path[64], line[128] = "";

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", tid, tid);
	FILE *file = fopen(path, "re");
	if (file == NULL)
		return errno == ENOENT || errno == ESRCH;
	size_t length = fread(line, 1, sizeof(line) - 1, file);
	fclose(file);
	const char *name_end = strrchr(line, ')');
	return length == 0 || (name_end != NULL && (name_end[2] == 'Z' || name_end[2] == 'X'));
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
	request(PTRACE_INTERRUPT, tracee->tid, 0);
	if (tracee->state == TRACEE_SYSCALL)
		resume(tracee, 0);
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

static void
note_stop(struct tracee *tracee, int status)
{
	int signal_number = status & 0xff;
	bool is_event = status >> 8 == PTRACE_EVENT_STOP;

	if (!is_event && signal_number != SYSCALL_TRAP) {
		/* Any stop cancels a pending interrupt, so ask again. */
		if (!tracee->to_syscall)
			request(PTRACE_INTERRUPT, tracee->tid, 0);
		resume(tracee, signal_number);
		return;
	}
	if (is_event)
		tracee->job_stopped = signal_number != SIGTRAP;
	if (is_event == tracee->to_syscall) {
		/* This is not the kind of stop that was asked for. */
		if (!tracee->to_syscall)
			request(PTRACE_INTERRUPT, tracee->tid, 0);
		resume(tracee, 0);
		return;
	}
	if (request(PTRACE_GETREGS, tracee->tid, (uintptr_t)&tracee->regs) != 0)
		return;
	tracee->state = is_event ? TRACEE_HELD : TRACEE_SYSCALL;
	if (is_event && !tracee->job_stopped)
		undo_eintr(tracee);
}

/* Returns false if the thread had nothing to report. */
static bool
poll_event(struct tracee *tracee)
{
	siginfo_t info = {0};

	if (waitid(P_PID, (id_t)tracee->tid, &info,
		   WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
		tracee->state = TRACEE_GONE;
	} else if (info.si_pid == 0) {
		return false;
	} else if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED) {
		note_stop(tracee, info.si_status);
	} else {
		tracee->reaped = waitpid(tracee->tid, &tracee->wait_status, WNOHANG | __WALL) > 0;
		tracee->state = TRACEE_GONE;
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
		if (!progressed && !nap(deadline - now) && has_exited(tracee->tid)) {
			poll_event(tracee);
			tracee->state = TRACEE_GONE;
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
		tracee->state = TRACEE_FREE;
		return;
	}
	/* Only SIGKILL ends a stop.  Its parent hears of the death once we have collected it. */
	tracee->state = TRACEE_RUNNING;
	tracee_wait(tracee, clock_now() + 20 * (uint64_t)NAP_NS);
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
