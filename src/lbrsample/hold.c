#include "lbrsample/hold.h"

#include <sys/param.h>
#include <unistd.h>

#include "lbrsample/emulator/cpu.h"
#include "lib/proc/procfs.h"

/* To wait through a thread's sleeps is to sample all parts of its work alike. */
enum { PATIENCE = 40 * MILLISECOND, WATCH_INTERVAL = 2 * MILLISECOND };
/* An interrupt cannot be withdrawn, so it is awaited for much longer. */
static const uint64_t INTERRUPT_PATIENCE = 5 * SECOND;
/* For so long after a call that would suffer, a thread is not interrupted. */
static const uint64_t FRAGILE_TIME = 2 * SECOND;
enum { LOOKS_WHILE_FRAGILE = 20 };
/* Many a thread blocks all signals now and then.  This often in a row, it is taken to be for good.
 */
enum { MOST_UNREACHABLE = 8 };

bool
habits_find_running(struct habits *habits, pid_t pid, pid_t tid)
{
	struct proc_sleep sleep;
	struct proc_stat stat;

	if (!proc_read_sleep(pid, tid, &sleep))
		return failure_kind() == FAILURE_BUSY ||
		       (failure_kind() != FAILURE_GONE && proc_read_stat(pid, tid, &stat) &&
			stat.state == 'R');
	habits->seen_asleep = true;
	habits->hides_signal_mask |= sleep_hides_signal_mask(&sleep);
	if (sleep_interrupt_effect(&sleep) == INTERRUPT_SHORTENS)
		habits->last_seen_fragile = clock_now();
	return false;
}

static uint64_t
own_queued_time(const struct hold *hold)
{
	struct thread_times times;

	/* In real time we do not queue, and need not spend time on asking. */
	return hold->urgency.policy < 0 && proc_thread_times(getpid(), gettid(), &times)
		       ? times.queued
		       : 0;
}

/* Waits for so long, and says whether the thread ran meanwhile and has not slept since. */
static bool
works_without_sleeping(struct hold *hold, uint64_t time)
{
	const pid_t tid = hold->tracee.tid;
	struct thread_switches before, after;

	return proc_read_switches(tid, tid, &before) &&
	       tracee_wait(&hold->tracee, clock_now() + time) == TRACEE_RUNNING &&
	       proc_read_switches(tid, tid, &after) && after.voluntary == before.voluntary &&
	       (after.forced != before.forced || proc_is_on_cpu(tid, tid));
}

/* While we are attached, a signal that it ignores would cut a transfer short. */
static void
await_tripwire(struct hold *hold, struct habits *habits)
{
	struct tracee *const tracee = &hold->tracee;
	const uint64_t start = clock_now();

	while (tracee_wait(tracee, clock_now() + WATCH_INTERVAL) == TRACEE_RUNNING &&
	       clock_now() - hold->began < PATIENCE && habits->last_seen_fragile < start)
		habits_find_running(habits, tracee->tid, tracee->tid);
	if (tracee->state == TRACEE_RUNNING)
		tracee_disarm(tracee);
}

/*
 * A thread that is runnable may have just woken inside a call, and that may be of any kind.  A
 * transfer can run for longer than a period without a sleep.
 */
static void
interrupt_if_safe(struct hold *hold, struct habits *habits)
{
	struct tracee *const tracee = &hold->tracee;

	if (habits->last_seen_fragile && clock_now() < habits->last_seen_fragile + FRAGILE_TIME) {
		habits->avoided_until = clock_now() + FRAGILE_TIME / LOOKS_WHILE_FRAGILE;
		return;
	}

	const bool sleeps_safely = habits->seen_asleep && !habits->last_seen_fragile;
	if ((!sleeps_safely && !works_without_sleeping(hold, hold->period + WATCH_INTERVAL)) ||
	    !habits_find_running(habits, tracee->tid, tracee->tid))
		return;
	hold->ticks = 1;
	tracee_interrupt(tracee);
	tracee_wait(tracee, clock_now() + INTERRUPT_PATIENCE);
}

/* `queued` is what own_queued_time() gave before the wait. */
static void
note_stop(struct hold *hold, uint64_t queued)
{
	hold->since = clock_now() - STOPPING_TIME;
	if (hold->tracee.state == TRACEE_HELD)
		hold->since -= own_queued_time(hold) - queued;
}

int
hold_begin(struct hold *hold, pid_t tid, uint64_t period, struct habits *habits)
{
	struct tracee *const tracee = &hold->tracee;

	*hold = (struct hold){.began = clock_now(), .period = period};
	urgent_begin(&hold->urgency);

	const uint64_t queued = own_queued_time(hold);
	const int error = tracee_seize(tracee, tid);
	/* Its true signal mask shows only once it is out of the call that woke it. */
	if (error || (habits->hides_signal_mask && !proc_is_on_cpu(tid, tid) &&
		      !works_without_sleeping(hold, period)))
		return error;
	tracee->tripwire.can_wait = true;
	if (tracee_stop_in_user_mode(tracee, period)) {
		habits->times_unreachable = 0;
		await_tripwire(hold, habits);
	} else if (failure_kind() == FAILURE_UNSUPPORTED ||
		   (failure_kind() == FAILURE_BUSY &&
		    ++habits->times_unreachable > MOST_UNREACHABLE)) {
		tripwire_say_fallback();
		interrupt_if_safe(hold, habits);
	}
	note_stop(hold, queued);
	return 0;
}

bool
hold_is_in_user_code(const struct hold *hold)
{
	const struct tracee *const tracee = &hold->tracee;

	return tracee->state == TRACEE_HELD && !tracee->job_stopped &&
	       !cpu_in_system_call(&tracee->regs);
}

bool
hold_is_at_first_tick(const struct hold *hold)
{
	return tripwire_cpu_time(&hold->tracee.tripwire) < 2 * hold->period;
}

uint64_t
hold_length(const struct hold *hold)
{
	const bool is_held = hold->tracee.state == TRACEE_HELD && hold->since;

	return hold->earlier + (is_held ? clock_now() - hold->since : 0);
}

/* We stay attached meanwhile, so no transfer is followed in a thread that has blocked in one. */
static bool
may_follow(const struct hold *hold, const struct proc_sleep *call, const struct habits *habits)
{
	return hold->tracee.tripped && sleep_is_plain(call) &&
	       clock_now() - hold->began < PATIENCE &&
	       (!habits->last_seen_fragile || sleep_interrupt_effect(call) != INTERRUPT_SHORTENS);
}

bool
hold_past_call(struct hold *hold, const struct proc_sleep *call, struct habits *habits)
{
	struct tracee *const tracee = &hold->tracee;

	if (!may_follow(hold, call, habits))
		return false;

	const uint64_t queued_before = own_queued_time(hold);
	if (!tracee_stop_after_call(tracee, call))
		return false;

	/* The thread may have taken our CPU as soon as it was free. */
	const uint64_t queued = own_queued_time(hold);
	hold->earlier += clock_now() - hold->since - (queued - queued_before);
	await_tripwire(hold, habits);
	note_stop(hold, queued);
	return hold_is_in_user_code(hold) && tracee->regs.rip == call->pc &&
	       tracee->regs.rsp == call->sp;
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
	struct tracee *const tracee = &hold->tracee;
	const bool is_held = tracee->state == TRACEE_HELD;

	/* A filter that lists the program's calls may kill it for one of the kernel's making. */
	if (is_held && tracee_was_asleep(tracee) && is_filtered(tracee->tid))
		tracee_avoid_restart_syscall(tracee);

	/* The thread may take our CPU as soon as it is free, so the clock is read first. */
	const uint64_t held = hold_length(hold);

	tracee_release(tracee);
	urgent_end(&hold->urgency);
	hold->ticks = MAX(hold->ticks + tripwire_cpu_time(&tracee->tripwire) / hold->period,
			  tracee->tripped || hold->earlier);
	return held;
}
