/* Where a thread sleeps in the kernel, and what it would suffer if it were woken to be stopped. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/diag.h"

struct proc_sleep {
	long number; /* of the system call; -1 outside any, as in a page fault */
	uint64_t arguments[6];
	uint64_t sp, pc; /* with which it will return to user code */
};

/* Parses the text of /proc/PID/syscall.  Records no failure. */
MUST_CHECK bool proc_parse_sleep(const char *text, struct proc_sleep *ret);
/* It does not touch the thread.  One that is running or runnable is a FAILURE_BUSY. */
MUST_CHECK bool proc_read_sleep(pid_t pid, pid_t tid, struct proc_sleep *ret);

/* From the least to the worst. */
enum interrupt_effect {
	INTERRUPT_HARMLESS,
	INTERRUPT_DELAYS,   /* a timeout, if the call has one, begins again */
	INTERRUPT_SHORTENS, /* the call returns what it has done so far */
};

enum interrupt_effect sleep_interrupt_effect(const struct proc_sleep *sleep);

/* Whether the thread will go on at `pc`, and notice a breakpoint there. */
bool sleep_ends_at_pc(const struct proc_sleep *sleep);

/* Whether the call is known to leave the thread's signals, program and rights as they are. */
bool sleep_is_plain(const struct proc_sleep *sleep);

/* Whether the call sets the signal mask aside while it lasts, so that /proc shows another. */
bool sleep_hides_signal_mask(const struct proc_sleep *sleep);
