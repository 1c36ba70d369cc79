#include "ocolos-loop/prove/call_counter.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

enum { CALIBRATIONS = 8, CALLS_A_CALIBRATION = 100 };

struct counted_thread {
	int clock;
	int breakpoints[MOST_ENTRY_POINTS];
	size_t breakpoint_count;
};

/* Returns -1 on failure.  The event starts disabled. */
static int
open_event(struct perf_event_attr attributes, pid_t tid)
{
	attributes.size = sizeof(attributes);
	attributes.disabled = attributes.inherit = true;
	attributes.exclude_kernel = attributes.exclude_hv = true;
	return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool
cannot_count(void)
{
	const bool denied = errno == EACCES || errno == EPERM;

	return fail_as(FAILURE_EMPTY, "cannot count calls: perf_event_open: %s; %suse --metric",
		       strerror(errno), denied ? "set kernel.perf_event_paranoid to 2, or " : "");
}

/* A thread that has exited is no failure. */
static bool
add_thread(struct call_counter *counter, pid_t tid, const struct entry_points *points)
{
	const int clock = open_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
							      .config = PERF_COUNT_SW_TASK_CLOCK},
				     tid);

	if (clock < 0)
		return errno == ESRCH || cannot_count();
	vec_push(&counter->threads, (struct counted_thread){.clock = clock});
	struct counted_thread *const thread = &vec_last(&counter->threads);
	for (size_t i = 0; i < points->count; i++) {
		const int breakpoint =
			open_event((struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
							    .bp_type = HW_BREAKPOINT_X,
							    .bp_addr = points->addresses[i],
							    .bp_len = sizeof(long)},
				   tid);
		if (breakpoint < 0)
			return errno == ESRCH || cannot_count();
		thread->breakpoints[thread->breakpoint_count++] = breakpoint;
	}
	return true;
}

/* One call starts all of our events, so the clocks and the breakpoints cover the same time. */
static bool
start(void)
{
	return prctl(PR_TASK_PERF_EVENTS_ENABLE) == 0 || cannot_count();
}

bool
call_counter_init(struct call_counter *counter, struct entry_finder *finder,
		  const struct thread_ids *processes, const struct function *function)
{
	AUTO_FREE struct thread_ids threads = {0};

	vec_for_each (pid, processes) {
		const struct entry_points points = entry_points_of(finder, *pid, function);

		if (!proc_list_threads(*pid, &threads))
			continue;
		vec_for_each (tid, &threads)
			if (!add_thread(counter, *tid, &points))
				return false;
	}
	return start();
}

void
call_counter_deinit(struct call_counter *counter)
{
	prctl(PR_TASK_PERF_EVENTS_DISABLE);
	vec_for_each (thread, &counter->threads) {
		close(thread->clock);
		for (size_t i = 0; i < thread->breakpoint_count; i++)
			close(thread->breakpoints[i]);
	}
	vec_deinit(&counter->threads);
}

static double
value_of(int event)
{
	uint64_t value;

	return read(event, &value, sizeof(value)) == sizeof(value) ? (double)value : 0;
}

struct call_count
call_counter_read(const struct call_counter *counter)
{
	struct call_count total = {0};

	vec_for_each (thread, &counter->threads) {
		const double seconds = value_of(thread->clock) / SECOND;
		double calls = 0;

		for (size_t i = 0; i < thread->breakpoint_count; i++)
			calls += value_of(thread->breakpoints[i]);
		total.calls += calls;
		total.cpu_seconds += seconds;
		total.callers_seconds += calls > 0 ? seconds : 0;
	}
	return total;
}

static void
do_nothing(void)
{
}

/* The least of several, since too high a cost would flatter the layout that does more work. */
bool
call_counter_cost(double *ret)
{
	AUTO(call_counter_deinit) struct call_counter counter = {0};
	void (*volatile const function)(void) = do_nothing;

	if (!add_thread(&counter, 0, &(struct entry_points){{(uintptr_t)function}, 1}) || !start())
		return false;
	*ret = INFINITY;
	for (int i = 0; i < CALIBRATIONS; i++) {
		const uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);

		for (int call = 0; call < CALLS_A_CALIBRATION; call++)
			function();
		const uint64_t spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
		*ret = fmin(*ret, (double)spent / SECOND / CALLS_A_CALIBRATION);
	}
	return call_counter_read(&counter).calls > 0 ||
	       fail_as(FAILURE_EMPTY,
		       "this machine's hardware breakpoints count nothing; use --metric");
}
