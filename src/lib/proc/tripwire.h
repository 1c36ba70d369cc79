/*
 * A perf event that sends one signal to a thread, at a moment when it is in user mode.  Its tracer
 * sees the signal as a stop.  Use it through tracee.h.
 *
 * The tracer may be killed first, so the signal is one that does nothing: one that the thread
 * ignores, or one that the C library keeps for itself, lets no program block, and discards when a
 * stranger sends it.
 */
#pragma once

#include <signal.h>

#include "lib/proc/sleep.h"

/* All zeros is none. */
struct tripwire {
	enum { TRIPWIRE_NONE, TRIPWIRE_TIMER, TRIPWIRE_BREAKPOINT } kind;
	int fd;
	uint64_t signals; /* all that it has used, as sets of signal_bit() */
	bool can_wait;    /* set by a caller that would rather try again than interrupt */
	uint64_t past_cpu_time;
};

/*
 * These fail as FAILURE_GONE; as FAILURE_BUSY if the thread's signals forbid it, perhaps only for
 * now; or as FAILURE_UNSUPPORTED, after tripwire_say_fallback() unless the caller can wait.
 */
MUST_CHECK bool tripwire_set_timer(struct tripwire *wire, pid_t tid, uint64_t period);
MUST_CHECK bool tripwire_set_breakpoint(struct tripwire *wire, pid_t tid,
					const struct proc_sleep *sleep);
void tripwire_remove(struct tripwire *wire);

/* The first time, says that interrupts are used instead, and gives the failure as the cause. */
void tripwire_say_fallback(void);

/* What the thread has used while its timers were set, in nanoseconds. */
uint64_t tripwire_cpu_time(const struct tripwire *wire);

bool tripwire_sent(const struct tripwire *wire, const siginfo_t *info);
/* Whether the thread is about to take its signal. */
bool tripwire_is_pending(const struct tripwire *wire, pid_t tid);
