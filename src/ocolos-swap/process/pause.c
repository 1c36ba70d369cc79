#include "ocolos-swap/process/pause.h"

#include <sys/param.h>

#include <pthread.h>

#include "lib/proc/traceable.h"
#include "lib/proc/tracer.h"
#include "lib/proc/urgent.h"

/* Rather than keep the others waiting for a thread that gets no CPU, give up and try again. */
#define FIRST_PATIENCE (1500 * MICROSECOND)
#define LAST_PATIENCE (50 * MILLISECOND)
#define BREATHER (5 * MILLISECOND)

struct pausing {
	const struct pause_work *work;
	struct stop_all all;
	struct resume_points in_way;
	unsigned pauses;
	bool done;
	/* The latest failure, which letting go of the threads would overwrite. */
	char *cause;
	enum failure_kind kind;
};

static bool
keep_failure(struct pausing *pausing)
{
	free(pausing->cause);
	pausing->cause = xstrdup(failure());
	pausing->kind = failure_kind();
	return false;
}

static bool
write_in_pause(struct pausing *pausing)
{
	pid_t traced = 0;

	pausing->all.process->pauses.threads =
		stop_all_inspect(&pausing->all, &pausing->in_way, &traced);
	pausing->pauses++;
	return pausing->work->write(pausing->work->context, &pausing->in_way, traced,
				    &pausing->done);
}

static bool
attempt(struct pausing *pausing, uint64_t patience)
{
	struct pause_totals *const totals = &pausing->all.process->pauses;
	struct urgency urgency;

	if (!stop_all_attach(&pausing->all))
		return keep_failure(pausing);
	urgent_begin(&urgency);
	const bool succeeded =
		(stop_all_others(&pausing->all, patience) && write_in_pause(pausing)) ||
		keep_failure(pausing);
	const uint64_t length = stop_all_resume(&pausing->all);
	urgent_end(&urgency);
	totals->attempts++;
	totals->longest = MAX(totals->longest, length);
	totals->sum += length;
	return succeeded;
}

static bool
is_told_to_end(void)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

static bool
attempt_until_done(struct pausing *pausing)
{
	struct stop_all *const all = &pausing->all;
	uint64_t patience = FIRST_PATIENCE;

	if (!stop_all_sleepers(all))
		return keep_failure(pausing);
	stop_all_rehearse(all);
	/* Some kernels let only a tracer write to code. */
	if (pausing->work->prepare && stop_all_attach(all))
		while (pausing->work->prepare(pausing->work->context))
			stop_all_idle(all, 0);
	for (const uint64_t deadline = clock_now() + all->process->timeout;;) {
		if (!stop_all_sleepers(all) || !process_check_alive(all->process))
			return keep_failure(pausing);

		const bool paused = attempt(pausing, patience);
		if (!paused && pausing->kind != FAILURE_BUSY)
			return false;
		if (pausing->done || (paused && pausing->pauses == pausing->work->most_pauses) ||
		    clock_now() >= deadline || is_told_to_end())
			return pausing->pauses > 0;
		if (!paused)
			patience = MIN(patience + patience / 4, LAST_PATIENCE);
		stop_all_idle(all, BREATHER + 4 * (patience - FIRST_PATIENCE));
	}
}

static bool
trace_pauses(void *context)
{
	struct pausing *const pausing = context;
	sigset_t all_signals;

	/* An interrupt that nobody sees to would show as EINTR. */
	sigfillset(&all_signals);
	pthread_sigmask(SIG_BLOCK, &all_signals, NULL);

	const bool succeeded = attempt_until_done(pausing);
	stop_all_deinit(&pausing->all);
	return succeeded || fail_as(pausing->kind, "%s", pausing->cause);
}

bool
pause_run(struct process *process, const struct pause_work *work)
{
	struct pausing pausing = {
		work,
		{.process = process, .is_in_way = work->is_in_way, .context = work->context},
		.pauses = 0};
	const bool succeeded = tracer_run(trace_pauses, &pausing);

	vec_deinit(&pausing.in_way);
	free(pausing.cause);
	return succeeded;
}

struct writes {
	const struct process *process;
	const struct paused_write *items;
	size_t count;
	bool done;
};

static bool
is_inside_write(void *context, uint64_t pc)
{
	const struct writes *const writes = context;

	vec_for_each (write, writes)
		if (write->address < pc && pc < write->address + write->size)
			return true;
	return false;
}

static bool
write_all_or_none(void *context, const struct resume_points *in_way, pid_t traced, bool *ret_done)
{
	struct writes *const writes = context;

	if (in_way->count)
		return true;
	vec_for_each (write, writes)
		if (!process_write_text(writes->process, traced, write->address, write->bytes,
					write->size))
			return false;
	*ret_done = writes->done = true;
	return true;
}

bool
pause_and_write(struct process *process, const struct paused_write *writes, size_t count)
{
	struct writes context = {process, writes, count, false};
	const struct pause_work work = {is_inside_write, write_all_or_none, .context = &context};

	return pause_run(process, &work) &&
	       (context.done ||
		fail_as(FAILURE_BUSY,
			"a thread of process %d stays within code that must change; try again",
			process->pid));
}

static bool
trace_check(void *context)
{
	const struct process *const process = context;
	const struct object *const executable = process->executable;
	const uint64_t address = executable->image->header.e_entry + executable->bias;
	struct stop stop = {.tracee.tid = process->live_tid};
	uint8_t byte;

	/* A sampler that has the thread shows that it can be had. */
	if (!stop_attach_patiently(&stop, process))
		return proc_tracer(stop.tracee.tid) || fail_as(FAILURE_DENIED, "%s", failure());
	return process_read(process, address, &byte, 1) &&
	       process_write_text(process, stop.tracee.tid, address, &byte, 1);
}

bool
pause_check(struct process *process)
{
	return tracer_run(trace_check, process);
}
