/* Catching a thread in user code, holding it as briefly as can be, and knowing for how long. */
#pragma once

#include "lib/base/clock.h"
#include "lib/proc/tracee.h"
#include "lib/proc/urgent.h"

/* About what a thread loses before we hear that it has stopped, and after we let it go. */
enum { STOPPING_TIME = 50 * MICROSECOND };

/* What has been seen of a thread's sleeps.  All zeros is nothing. */
struct habits {
	bool seen_asleep;
	bool hides_signal_mask;
	unsigned times_unreachable; /* in a row, by any signal */
	uint64_t last_seen_fragile; /* in a call that an interrupt would shorten */
	uint64_t avoided_until;     /* since it cannot be stopped, or not without harm */
};

/* Says whether the thread is running or runnable, and if not, learns from its sleep. */
bool habits_find_running(struct habits *habits, pid_t pid, pid_t tid);

struct hold {
	struct tracee tracee;
	struct urgency urgency;
	uint64_t began;   /* when it was attached */
	uint64_t since;   /* of the present stop */
	uint64_t earlier; /* the length of those before it */
	uint64_t ticks;   /* how often the thread was looked at; valid after hold_end() */
	uint64_t period;
};

/*
 * Looks at the thread after each `period` of its CPU time, until it is found in user code or our
 * patience ends.  Returns 0, or an errno value if it cannot be attached; tracee.state says whether
 * it is held.  Follow with hold_end() in any case.
 */
int hold_begin(struct hold *hold, pid_t tid, uint64_t period, struct habits *habits);

/* Whether it is held where a look found it in user code, and whether that was the first look. */
bool hold_is_in_user_code(const struct hold *hold);
bool hold_is_at_first_tick(const struct hold *hold);

/*
 * Lets the thread make the system call that lies ahead, and says whether it is held again where
 * that returns.  If not it may be in any state, so only hold_end() can follow.
 */
bool hold_past_call(struct hold *hold, const struct proc_sleep *call, struct habits *habits);

/* The nanoseconds for which it has been held so far. */
uint64_t hold_length(const struct hold *hold);

/*
 * Lets the thread go, and returns the nanoseconds for which it was held.  One that did not stop is
 * left as TRACEE_RUNNING: return from tracer_run() to be rid of it.
 */
uint64_t hold_end(struct hold *hold);
