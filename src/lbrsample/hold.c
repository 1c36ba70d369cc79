#include "lbrsample/hold.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/proc/procfs.h"

/* Whatever keeps us from running now keeps the thread too: a suspension, or a busy machine. */
static void
become_urgent(struct hold *hold)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	sigprocmask(SIG_BLOCK, &stops, &hold->signal_mask);

	hold->policy = sched_getscheduler(0);
	if ((hold->policy != SCHED_OTHER && hold->policy != SCHED_BATCH &&
	     hold->policy != SCHED_IDLE) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) != 0)
		hold->policy = -1;
}

static void
relax(const struct hold *hold)
{
	if (hold->policy >= 0)
		sched_setscheduler(0, hold->policy, &(struct sched_param){0});
	sigprocmask(SIG_SETMASK, &hold->signal_mask, NULL);
}

static uint64_t
own_queued_time(void)
{
	struct thread_times times;

	return proc_thread_times(getpid(), getpid(), &times) ? times.queued : 0;
}

static int
stop(struct hold *hold, bool on_cpu, bool (*give_up)(const void *), const void *context)
{
	struct tracee *const tracee = &hold->tracee;

	hold->since = clock_now();
	tracee_interrupt(tracee);
	/* If we slept, we might have to queue for a CPU afterwards. */
	while (on_cpu && tracee->state == TRACEE_RUNNING &&
	       clock_now() - hold->since < STOPPING_TIME)
		tracee_wait(tracee, 0);
	while (tracee_wait(tracee, clock_now() + SECOND / 2) == TRACEE_RUNNING) {
		if (give_up(context))
			return ETIMEDOUT;
	}
	return tracee->state == TRACEE_HELD ? 0 : ESRCH;
}

int
hold_begin(struct hold *hold, pid_t tid, bool on_cpu, bool (*give_up)(const void *),
	   const void *context)
{
	become_urgent(hold);

	const uint64_t queued = own_queued_time();
	const int error = tracee_seize(&hold->tracee, tid) ?: stop(hold, on_cpu, give_up, context);
	if (error) {
		relax(hold);
		return error;
	}

	/* Time that the thread spent queueing, or in the kernel, it would have spent anyway. */
	const uint64_t now = clock_now(), waited = now - hold->since;
	const uint64_t ours =
		waited > STOPPING_TIME ? STOPPING_TIME + own_queued_time() - queued : waited;
	hold->since = now - MIN(waited, ours);
	return 0;
}

static bool
is_filtered(pid_t tid)
{
	uint64_t mode;

	return proc_status_number(tid, "Seccomp", 0, &mode) && mode != 0;
}

uint64_t
hold_end(struct hold *hold)
{
	/* A filter that lists what the program calls may kill it for a call of the kernel's making.
	 */
	if (tracee_was_asleep(&hold->tracee) && is_filtered(hold->tracee.tid))
		tracee_avoid_restart_syscall(&hold->tracee);

	/* The thread may take our CPU as soon as it is free, so the clock is read first. */
	const uint64_t held = clock_now() - hold->since;

	tracee_release(&hold->tracee);
	relax(hold);
	return held;
}
