/*
 * Keeping one thread out of user code, without disturbing its system calls.  A running thread is
 * stopped in user mode.  A sleeping one sleeps on, and stops if it wakes.  Where the system forbids
 * those, a thread is interrupted, but not in a call that would return short.
 *
 * Nothing here waits for a thread to stop.  Use it inside tracer_run(), which lets go of sleepers.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/proc/tracee.h"
#include "ocolos-swap/process/unwind.h"

/* How long to wait for a thread before the next stop_advance(). */
#define STOP_LOOK_INTERVAL (100 * MICROSECOND)

/* And for a sampler to let go of it. */
#define SAMPLER_PATIENCE (100 * MILLISECOND)

/* All zeros but for tracee.tid is a thread that is free. */
struct stop {
	struct tracee tracee;
	bool asleep; /* in `sleep`, and it will stop before it runs another instruction */
	bool spared; /* it is not stopped because its call would suffer */
	bool takes_no_breakpoint;
	unsigned looks_in_vain;
	struct proc_sleep sleep;
};

/* Fails as FAILURE_BUSY while another tracer has the thread.  One that has exited is no failure. */
MUST_CHECK bool stop_attach(struct stop *stop, const struct process *process);
/* The same, after waiting for a sampler.  Use it only while no other thread is attached. */
MUST_CHECK bool stop_attach_patiently(struct stop *stop, const struct process *process);

/* Makes a thread `asleep` if it sleeps and may be left to.  It interrupts none. */
bool stop_if_sleeping(struct stop *stop, const struct process *process);

/* Does whatever is next, and says whether the thread is now held, asleep or gone. */
bool stop_advance(struct stop *stop, struct process *process);

/* Records why a thread is not yet stopped, and yields false. */
bool stop_explain_delay(const struct stop *stop);

/* The stack of a thread that is held or asleep.  Of a sleeper only pc and sp are known. */
void stop_walk(const struct stop *stop, const struct process *process, struct stack *ret);

/* Lets the thread go on.  One that has not stopped stays attached. */
void stop_release(struct stop *stop);

/* Whether an interrupt has yet to take effect.  Stay until then, to undo its EINTR. */
bool stop_is_unsettled(struct stop *stop, const struct process *process);

enum thread_kind {
	THREAD_GONE,
	THREAD_INERT, /* a main thread that has exited, or the kernel's worker for io_uring */
	THREAD_USER,
	THREAD_USER_BLOCKED, /* in a wait that no signal ends, as for a disk */
};

enum thread_kind thread_kind(const struct process *process, pid_t tid);

/* In nanoseconds; 0 if it has exited. */
uint64_t thread_cpu_time(const struct process *process, pid_t tid);

/* The threads that run the program's code. */
MUST_CHECK bool list_user_threads(const struct process *process, struct thread_ids *ret);
