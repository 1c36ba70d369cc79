#include "ocolos-swap/process/stop_one.h"

#include <sys/param.h>
#include <sys/syscall.h>

#include <errno.h>
#include <unistd.h>

#include "lib/proc/tracer.h"
#include "lib/proc/urgent.h"

#define WAIT_FOR_CALL (20 * MILLISECOND)
#define LONGEST_TIMER_AWAITED (1500 * MILLISECOND)

struct visiting {
	struct process *process;
	const struct visitor *visitor;
	struct stop stop;
	enum visit result;
	bool visited;
};

/* Since it was listed, the id may have gone to another process, or the program been replaced. */
static bool
is_still_ours(const struct process *process, pid_t tid)
{
	return (syscall(SYS_tgkill, process->pid, tid, 0) == 0 || errno != ESRCH) &&
	       process_check_alive(process);
}

static bool
await_stop(struct stop *stop, struct process *process)
{
	const uint64_t start = clock_now();

	while (!stop_advance(stop, process) && !stop->spared) {
		const uint64_t waited = clock_now() - start;

		if (waited >= process->timeout)
			return stop_explain_delay(stop);
		if (thread_kind(process, stop->tracee.tid) != THREAD_USER)
			break;
		tracee_wait(&stop->tracee, clock_now() + STOP_LOOK_INTERVAL + waited / 8);
	}
	return true;
}

/* How long the call will last at most, if it is known to have a timeout; else 0. */
static uint64_t
timer_of(const struct proc_sleep *sleep)
{
	switch (sleep->number) {
	case SYS_epoll_pwait:
	case SYS_epoll_wait:
		return (uint32_t)sleep->arguments[3] * MILLISECOND;
	case SYS_rt_sigtimedwait:
		return sleep->arguments[2] ? UINT64_MAX : 0;
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return sleep->arguments[3] ? UINT64_MAX : 0;
	default:
		return 0;
	}
}

/* Gives a call that would suffer the time to end by itself.  False if it is to be left alone. */
static bool
may_interrupt(struct stop *stop, const struct visitor *visitor)
{
	const enum interrupt_effect effect = sleep_interrupt_effect(&stop->sleep);
	const uint64_t timer = timer_of(&stop->sleep), now = clock_now();

	if (effect == INTERRUPT_HARMLESS || visitor->is_optional)
		return effect == INTERRUPT_HARMLESS;
	if (effect == INTERRUPT_DELAYS && !timer)
		return true;
	tracee_wait(&stop->tracee,
		    MIN(now + WAIT_FOR_CALL + (timer <= LONGEST_TIMER_AWAITED ? timer : 0),
			visitor->spares_timers_until ?: UINT64_MAX));
	return effect == INTERRUPT_DELAYS && !visitor->spares_timers_until;
}

/* It cannot go on to another call first, which a bare interrupt would have to risk. */
static void
wake(struct visiting *visiting)
{
	struct stop *const stop = &visiting->stop;

	if (stop->tracee.interrupted || !may_interrupt(stop, visiting->visitor))
		return;
	tracee_interrupt(&stop->tracee);
	stop->asleep = false;
	await_stop(stop, visiting->process);
}

static enum visit
visit_stopped(struct visiting *visiting)
{
	struct process *const process = visiting->process;
	const struct visitor *const visitor = visiting->visitor;
	struct stop *const stop = &visiting->stop;
	enum visit result = VISIT_NEXT;

	if (!is_still_ours(process, stop->tracee.tid))
		return VISIT_NEXT;
	if (stop->asleep && visitor->asleep) {
		visiting->visited = true;
		result = visitor->asleep(process, stop, visitor->context);
		if (result != VISIT_NEXT)
			return result == VISIT_FAILED ? result : VISIT_NEXT;
	}
	if (stop->asleep)
		wake(visiting);
	if (stop->tracee.state != TRACEE_HELD || !process_check_alive(process))
		return VISIT_NEXT;

	const uint64_t start = clock_now();
	visiting->visited = true;
	result = visitor->held(process, &stop->tracee, visitor->context);
	tracee_release(&stop->tracee);
	process->longest_hold = MAX(process->longest_hold, clock_now() - start);
	return result;
}

static void
let_go(struct stop *stop, const struct process *process)
{
	const uint64_t deadline = clock_now() + process->timeout;

	while (stop_is_unsettled(stop, process) && clock_now() < deadline)
		tracee_wait(&stop->tracee, clock_now() + MILLISECOND);
	stop_release(stop);
}

static bool
trace_visit(void *context)
{
	struct visiting *const visiting = context;
	struct urgency urgency;

	urgent_begin(&urgency);
	if (stop_attach_patiently(&visiting->stop, visiting->process))
		visiting->result = await_stop(&visiting->stop, visiting->process)
					   ? visit_stopped(visiting)
					   : VISIT_FAILED;
	/* Letting go reads /proc, which may record a failure of its own. */
	const enum failure_kind kind = failure_kind();
	AUTO_FREE char *cause = xstrdup(failure());
	let_go(&visiting->stop, visiting->process);
	urgent_end(&urgency);
	return visiting->result != VISIT_FAILED || fail_as(kind, "%s", cause);
}

enum visit
visit_thread(struct process *process, pid_t tid, const struct visitor *visitor)
{
	struct visiting visiting = {process, visitor, .stop.tracee.tid = tid};

	if (!tracer_run(trace_visit, &visiting))
		return VISIT_FAILED;
	if (visiting.visited && visitor->released)
		visitor->released(process, visitor->context);
	return visiting.result;
}

/* Nobody misses a thread that has nothing to do. */
enum reluctance { IDLE, RUNNING, HAS_TIMEOUT, IN_TRANSFER, RELUCTANCE_COUNT };

static enum reluctance
reluctance_of(const struct process *process, pid_t tid)
{
	static const enum reluctance by_effect[] = {[INTERRUPT_HARMLESS] = IDLE,
						    [INTERRUPT_DELAYS] = HAS_TIMEOUT,
						    [INTERRUPT_SHORTENS] = IN_TRANSFER};
	struct proc_sleep sleep;

	return proc_read_sleep(process->pid, tid, &sleep)
		       ? by_effect[sleep_interrupt_effect(&sleep)]
		       : RUNNING;
}

enum visit
visit_threads(struct process *process, const struct visitor *visitor)
{
	AUTO_FREE struct thread_ids threads = {0};
	enum visit result = VISIT_NEXT;

	if (!process_check_alive(process) || !proc_list_threads(process->pid, &threads))
		return VISIT_FAILED;
	for (enum reluctance most = IDLE; most < RELUCTANCE_COUNT; most++) {
		vec_for_each (tid, &threads) {
			if (result != VISIT_NEXT || !*tid || reluctance_of(process, *tid) > most)
				continue;
			if (thread_kind(process, *tid) == THREAD_USER)
				result = visit_thread(process, *tid, visitor);
			*tid = 0;
		}
	}
	return result;
}
