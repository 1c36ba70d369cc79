/* Holding a thread as briefly as can be, and knowing for how long. */
#pragma once

#include <signal.h>

#include "lbrsample/pace.h"
#include "lib/base/clock.h"
#include "lib/proc/tracee.h"

/* About what it takes to stop a thread that is on a CPU, and to hear of it. */
enum { STOPPING_TIME = 100 * MICROSECOND };

struct hold {
	struct tracee tracee;
	uint64_t since;
	/* What to restore. */
	sigset_t signal_mask;
	int policy;
};

/*
 * Returns 0 or an errno value, as tracee_hold() does.  A thread that is busy in the kernel stops
 * only when it leaves; it is waited for until `give_up` says otherwise, and then we must exit.
 */
int hold_begin(struct hold *hold, pid_t tid, bool on_cpu, bool (*give_up)(const void *),
	       const void *context);

/* Lets the thread go, and returns the nanoseconds for which it was held. */
uint64_t hold_end(struct hold *hold);
