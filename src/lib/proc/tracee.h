/*
 * Holding one thread of another process for a moment, unnoticed.
 *
 * Signals that arrive meanwhile are passed on, system calls that the stop cut short are
 * restarted, and a job-control stop stays in force.  No stop for a signal of the thread's own is
 * consumed with wait(2), so the kernel still delivers one that a killed tracer had seen.
 *
 * An interrupt can harm a thread that is in a system call (see sleep.h).  A stop in user mode or on
 * waking cannot.  While a thread is attached, though, a signal that it ignores acts as an
 * interrupt.
 *
 * All calls for one tracee must come from one thread, after tracee_prepare().
 */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <stdbool.h>
#include <stdint.h>

#include "lib/proc/tripwire.h"

enum tracee_state {
	TRACEE_FREE,    /* not attached */
	TRACEE_RUNNING, /* attached, and yet to stop */
	TRACEE_HELD,    /* stopped on its way back to user code; regs is valid */
	TRACEE_SYSCALL, /* stopped entering or leaving a system call; regs is valid */
	TRACEE_GONE,    /* exited */
};

struct tracee {
	pid_t tid;
	enum tracee_state state;
	bool job_stopped; /* its process is stopped, by SIGSTOP or the like */
	bool to_syscall;  /* it was resumed by tracee_run_to_syscall() */
	bool interrupted; /* tracee_interrupt() has yet to take effect */
	bool tripped;     /* the tripwire has stopped it */
	bool reaped;      /* its exit was collected here, and wait_status is valid */
	int wait_status;  /* as from waitpid(2) */
	struct user_regs_struct regs;
	struct tripwire tripwire;
};

/* Blocks SIGCHLD, which the timed waits sleep on.  Call it before starting any thread. */
void tracee_prepare(void);

/*
 * Attaches to a thread and leaves it running.  Returns 0 or an errno value: ESRCH if the thread
 * has exited (the state is then TRACEE_GONE), EPERM if it has a tracer or is not ours to trace.
 */
int tracee_seize(struct tracee *tracee, pid_t tid);

/* Asks an attached thread to stop, resuming it first if it is at a system call. */
void tracee_interrupt(struct tracee *tracee);

/*
 * These two ask an attached thread to stop without disturbing it, in place of an earlier such
 * request, and do not wait.  They succeed too if it has stopped or exited already.  Where the
 * system or the thread's signals forbid it they fail as FAILURE_UNSUPPORTED, and the first time say
 * so, unless the tripwire can wait.
 *
 * The thread is looked at after every `period` nanoseconds of its CPU time, and stops the first
 * time that it is found in user code.
 */
MUST_CHECK bool tracee_stop_in_user_mode(struct tracee *tracee, uint64_t period);
/*
 * After a success the thread sleeps on, and stops at sleep->pc or at the start of a signal handler.
 * FAILURE_BUSY may also mean that it woke first.  Each sleeper takes a descriptor.
 */
MUST_CHECK bool tracee_stop_on_waking(struct tracee *tracee, const struct proc_sleep *sleep);
/*
 * Lets a held thread run on through the system call that it is about to make, to stop at call->pc
 * or at the start of a signal handler.  After a failure it is still held.
 */
MUST_CHECK bool tracee_stop_after_call(struct tracee *tracee, const struct proc_sleep *call);
/* Withdraws the request.  It may come too late, so call tracee_release() next. */
void tracee_disarm(struct tracee *tracee);

/*
 * Waits until the thread stops or exits, and returns its state: TRACEE_RUNNING means that the
 * deadline passed.  A deadline of 0 only polls.
 *
 * The kernel cannot detach a running thread.  After a timeout, wait again soon or return from
 * tracer_run(): the thread may stop at any time, and stays so until it is released.
 */
enum tracee_state tracee_wait(struct tracee *tracee, uint64_t deadline);

/* tracee_seize(), tracee_interrupt() and tracee_wait().  Adds ETIMEDOUT to the results. */
int tracee_hold(struct tracee *tracee, pid_t tid, uint64_t deadline);

/* Detaches a stopped thread.  Does nothing in any other state. */
void tracee_release(struct tracee *tracee);

/* Resumes a stopped thread until it next enters or leaves a system call. */
void tracee_run_to_syscall(struct tracee *tracee);

/* Replaces the registers of a stopped thread, all or none. */
bool tracee_set_regs(struct tracee *tracee, const struct user_regs_struct *regs);

/* Says whether a held thread was asleep in a system call that it will take up again. */
bool tracee_was_asleep(const struct tracee *tracee);

/* The registers with which a held thread resumes: an interrupted system call is rewound. */
struct user_regs_struct tracee_resume_regs(const struct tracee *tracee);

/* Has a held thread begin its interrupted sleep again, not continue it by restart_syscall(2). */
void tracee_avoid_restart_syscall(struct tracee *tracee);
