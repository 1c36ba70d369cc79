#include "lbrsample/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "lbrsample/announce.h"
#include "lbrsample/census.h"
#include "lbrsample/pace.h"
#include "lib/proc/traceable.h"
#include "lib/proc/tracer.h"

/* A burst may take this long for each branch of its depth, but always the least time. */
enum { TIME_PER_BRANCH = 1 * MICROSECOND, LEAST_BURST_TIME = 500 * MICROSECOND };
/* Searching for a running thread, and reading the mappings, each get this part of our time. */
enum { SEARCH_RARITY = 25, MAPS_RARITY = 100 };
/* With no burst due, a look serves only to estimate the CPU time of the young. */
enum { IDLE_LOOK_INTERVAL = 10 * MILLISECOND };
/* A refusal may come from a tracer that left before we could look, but not this often in a row. */
enum { MOST_REFUSALS = 20 };
/* A process that we cannot sample is tried again after this long. */
static const uint64_t REFUSAL_TIME = 5 * SECOND;
enum { MOST_CALLS_FOLLOWED = 4 };
enum { MOST_REHEARSALS = 8, BRANCHES_PER_NEW_BLOCK = 64 };

struct sampler {
	const struct sampling *options;
	struct service *service;
	struct perf_writer *writer;
	struct summary *summary;
	uint64_t began, next_search;
	struct census census;
	struct pace pace;
	struct announcer announcer;
	struct emulator *emulator;
	struct burst burst;
	unsigned refusals;
	bool is_attached;              /* to a thread that did not stop */
	struct announced *unpublished; /* whose burst waits until that thread is free */
};

static uint64_t
burst_time(const struct sampling *options)
{
	return MAX(options->depth * TIME_PER_BRANCH, LEAST_BURST_TIME);
}

static uint64_t
own_cpu_time(void)
{
	return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

static bool
is_finished(const struct sampler *sampler)
{
	const struct sampling *const options = sampler->options;

	return *options->interrupted || service_has_ended(sampler->service) ||
	       (options->duration && clock_now() - sampler->began >= options->duration) ||
	       (options->branches && sampler->summary->branches >= options->branches);
}

/* A lasting failure is fatal with one process.  Among many, the others are still sampled. */
static bool
pass_over(struct sampler *sampler, struct thread *thread)
{
	const struct selector *const selector = &sampler->service->selector;

	if (failure_kind() == FAILURE_GONE || failure_kind() == FAILURE_BUSY)
		return true;
	if (selector->pid && !selector->children)
		return false;
	if (!sampler->summary->misses[MISSED_REFUSED]++)
		say("%s", failure());
	thread->habits.avoided_until = clock_now() + REFUSAL_TIME;
	return true;
}

static bool
note_refusal(struct sampler *sampler, struct thread *thread, int error)
{
	if (error == ESRCH)
		return true;
	if (error != EPERM)
		return fail("cannot trace process %d: %s", thread->pid, strerror(error));
	sampler->summary->misses[MISSED_TRACED]++;
	return proc_tracer(thread->tid) || ++sampler->refusals < MOST_REFUSALS ||
	       proc_explain_refusal(thread->pid, thread->tid) || pass_over(sampler, thread);
}

/* The young share an account, so a second tick cannot be charged to the one that needed it. */
static bool
may_run_burst(const struct hold *hold, const struct thread *thread)
{
	return hold_is_in_user_code(hold) && cpu_in_long_mode(&hold->tracee.regs) &&
	       (!thread->young || hold_is_at_first_tick(hold));
}

static void
note_hold(struct sampler *sampler, const struct tracee *tracee, uint64_t held)
{
	struct summary *const summary = sampler->summary;

	sampler->is_attached = tracee->state == TRACEE_RUNNING;
	if (tracee->reaped && tracee->tid == sampler->service->selector.pid)
		summary->wait_status = tracee->wait_status;
	if (!held)
		return;
	pace_spend(&sampler->pace, held);
	summary->held += held;
	summary->longest_hold = MAX(summary->longest_hold, held);
}

/* If bursts ended at system calls, the code just after one would be seen far too seldom. */
static void
follow_calls(struct sampler *sampler, struct thread *thread, struct hold *hold)
{
	struct emulator *const emulator = sampler->emulator;
	struct burst *const burst = &sampler->burst;
	const uint64_t allowed = burst_time(sampler->options);
	struct proc_sleep call;

	for (int calls = 0; calls < MOST_CALLS_FOLLOWED; calls++) {
		if (hold_length(hold) + STOPPING_TIME >= allowed ||
		    !emulator_next_call(emulator, burst, &call) ||
		    !hold_past_call(hold, &call, &thread->habits) ||
		    !cpu_load(&emulator->cpu, thread->tid, &hold->tracee.regs))
			return;
		memory_reset(&emulator->memory, thread->tid);
		burst->deadline = clock_now() + allowed + STOPPING_TIME - hold_length(hold);
		emulator_resume(emulator, burst);
	}
}

/* All that happens while a thread is attached.  *ret_ran says whether there was a burst. */
static bool
run_burst(struct sampler *sampler, struct thread *thread, bool *ret_ran)
{
	struct hold hold;
	const struct user_regs_struct *const regs = &hold.tracee.regs;
	const int error =
		hold_begin(&hold, thread->tid, pace_period(&sampler->pace, thread->usual_run),
			   &thread->habits);

	*ret_ran = may_run_burst(&hold, thread) &&
		   cpu_load(&sampler->emulator->cpu, thread->tid, regs);
	if (*ret_ran) {
		sampler->burst.deadline = clock_now() + burst_time(sampler->options);
		emulator_run(sampler->emulator, &sampler->burst);
		follow_calls(sampler, thread, &hold);
	}

	const uint64_t held = hold_end(&hold);
	note_hold(sampler, &hold.tracee, held);
	census_charge(&sampler->census, thread, thread->young ? MIN(hold.ticks, 1) : hold.ticks);
	if (error)
		return note_refusal(sampler, thread, error);
	sampler->refusals = 0;
	if (!*ret_ran)
		sampler->summary->misses[MISSED_IN_KERNEL]++;
	return !held || cpu_in_long_mode(regs) ||
	       fail("process %d is not an x86-64 program; no other kind is supported",
		    thread->pid) ||
	       pass_over(sampler, thread);
}

/* Code that has changed or is in no known mapping calls for a look now; other new code, soon. */
static bool
update_mappings(struct sampler *sampler, struct announced *process, bool code_changed)
{
	const struct block_cache *const cache = &sampler->emulator->cache;
	const uint64_t start = own_cpu_time();

	process->in_doubt |= cache->grew;
	if (!code_changed && block_cache_is_mapped(cache, &process->maps) &&
	    (!process->in_doubt || clock_now() < process->next_reading))
		return true;
	if (!announce_mappings(&sampler->announcer, process))
		return false;
	process->in_doubt = false;
	process->next_reading = clock_now() + MAPS_RARITY * (own_cpu_time() - start);
	return true;
}

static void
note_ending(struct summary *summary, const struct burst *burst, uint64_t ip)
{
	summary->endings[burst->ending]++;
	if (burst->ending == ENDED_UNSUPPORTED) {
		summary->unsupported = burst->unsupported;
		summary->unsupported_address = ip;
	}
}

/* A thread through which the program that was announced can still be read, or 0. */
static pid_t
find_reader(const struct announced *announced)
{
	const struct service_process *const process = &announced->process;
	struct proc_stat stat;

	if (!proc_read_stat(process->pid, process->pid, &stat) ||
	    stat.start_time != process->start_time)
		return 0;

	const pid_t tid =
		proc_stat_has_exited(&stat) ? proc_live_thread(process->pid) : process->pid;
	if (tid != process->pid && !proc_read_stat(process->pid, tid, &stat))
		return 0;
	return stat.start_stack == process->start_stack ? tid : 0;
}

/* Writes the burst if it can be trusted.  A fault suggests that it saw memory in mid-change. */
static bool
publish_burst(struct sampler *sampler, struct announced *process)
{
	struct emulator *const emulator = sampler->emulator;
	struct burst *const burst = &sampler->burst;
	const pid_t pid = process->process.pid;

	if (emulator->memory.refusal)
		return fail("cannot read the memory of process %d: %s; allow process_vm_readv(2)",
			    pid, strerror(emulator->memory.refusal));

	/* The thread may have exited since, which is no reason to doubt the code. */
	emulator->memory.tid = find_reader(process);
	if (!emulator->memory.tid) {
		sampler->summary->misses[MISSED_EXIT]++;
		return true;
	}

	const bool code_changed = !block_cache_verify(&emulator->cache, &emulator->memory);
	if (!update_mappings(sampler, process, code_changed))
		return false;
	if (code_changed || !block_cache_is_mapped(&emulator->cache, &process->maps)) {
		sampler->summary
			->misses[emulator->memory.gone ? MISSED_EXIT : MISSED_CODE_CHANGED]++;
		return true;
	}
	note_ending(sampler->summary, burst, emulator->cpu.ip);
	if (burst->ending == ENDED_FAULT || !burst->count)
		return true;
	sampler->summary->samples++;
	sampler->summary->branches += burst->count;
	return perf_write_sample(sampler->writer, pid, emulator->cpu.ip, burst_newest(burst),
				 burst->count) &&
	       perf_writer_flush(sampler->writer);
}

/*
 * Decoding costs many times what running does.  While bursts still meet much new code, we run on
 * after the thread has gone, merely to decode what comes next.  The path may be false, since the
 * memory is changing, and is thrown away.
 */
static void
rehearse(struct sampler *sampler, struct announced *process, size_t blocks_before)
{
	const struct block_cache *const cache = &sampler->emulator->cache;
	struct burst *const burst = &sampler->burst;

	for (int round = 0; round < MOST_REHEARSALS; round++) {
		if ((burst->ending != ENDED_FULL && burst->ending != ENDED_TIME) ||
		    cache->blocks.count <= blocks_before + burst->count / BRANCHES_PER_NEW_BLOCK)
			break;
		blocks_before = cache->blocks.count;
		burst->deadline = clock_now() + burst_time(sampler->options);
		emulator_run(sampler->emulator, burst);
	}
	process->in_doubt |= cache->grew;
}

static bool
sample_thread(struct sampler *sampler, struct thread *thread)
{
	struct emulator *const emulator = sampler->emulator;
	struct announced *process;
	bool ran;

	if (!announce_process(&sampler->announcer, thread->pid, &process))
		return false;
	if (!process) {
		census_charge(&sampler->census, thread, 0);
		return proc_check_traceable(thread->pid) || pass_over(sampler, thread);
	}
	if (!emulator_select_program(emulator, process->process.executable.inode ?: 1))
		return false;
	emulator_reset(emulator, thread->tid);
	emulator->memory.vvar.theirs = vvar_find_range(&process->maps);

	const size_t blocks_before = emulator->cache.blocks.count;
	if (!run_burst(sampler, thread, &ran))
		return false;
	if (!ran)
		return true;
	/* A write may block, and a signal would stop the thread until we saw to it. */
	if (sampler->is_attached) {
		sampler->unpublished = process;
		return true;
	}
	if (!publish_burst(sampler, process))
		return false;
	if (emulator->memory.tid)
		rehearse(sampler, process, blocks_before);
	return true;
}

/* The end of the process that was named should not have to wait for a census. */
static bool
is_census_due(const struct sampler *sampler)
{
	const struct service *const service = sampler->service;
	const struct service_process *const named = service_find(service, service->selector.pid);

	return clock_now() >= sampler->census.next_due ||
	       (named && !proc_is_alive(named->pid, named->start_time));
}

static bool
take_turn(struct sampler *sampler)
{
	struct census *const census = &sampler->census;

	if (is_census_due(sampler) && !(census_take(census) && announce_exits(&sampler->announcer)))
		return false;
	sampler->summary->found_process |= sampler->service->processes.count > 0;

	const bool is_earned = pace_earn(&sampler->pace, census->cpu);
	if (clock_now() <
	    MAX(sampler->next_search, is_earned ? 0 : census->last_look + IDLE_LOOK_INTERVAL))
		return true;

	const uint64_t start = own_cpu_time();
	census_look_at_young(census);

	struct thread *const thread = is_earned ? census_choose(census) : NULL;
	/* A user who allows a high overhead is in a hurry. */
	const double rarity = MIN(SEARCH_RARITY, 0.5 / sampler->options->overhead);
	sampler->next_search = clock_now() + (uint64_t)(rarity * (double)(own_cpu_time() - start));
	return !thread || sample_thread(sampler, thread);
}

static void
doze(struct sampler *sampler)
{
	const uint64_t duration = sampler->options->duration,
		       elapsed = clock_now() - sampler->began;
	uint64_t delay = pace_delay(&sampler->pace);

	if (duration)
		delay = MIN(delay, duration - MIN(elapsed, duration));
	progress("%.0f s, %" PRIu64 " branches", (double)elapsed / SECOND,
		 sampler->summary->branches);
	nanosleep(&(struct timespec){(time_t)(delay / SECOND), (long)(delay % SECOND)}, NULL);
}

/* Returns early when only the end of this thread can free one of the target's. */
static bool
take_turns(void *context)
{
	struct sampler *const sampler = context;

	for (sampler->is_attached = false; !sampler->is_attached && !is_finished(sampler);) {
		doze(sampler);
		if (!is_finished(sampler) && !take_turn(sampler))
			return false;
	}
	return true;
}

static bool
sampler_init(struct sampler *sampler)
{
	const struct sampling *const options = sampler->options;

	sampler->began = clock_now();
	pace_init(&sampler->pace, options->overhead, burst_time(options) + STOPPING_TIME);
	census_init(&sampler->census, sampler->service);
	sampler->announcer =
		(struct announcer){.service = sampler->service, .writer = sampler->writer};
	sampler->burst.depth = options->depth;
	sampler->burst.branches = xcalloc(options->depth, sizeof(struct branch));
	sampler->summary->found_process = sampler->service->processes.count > 0;
	return census_take(&sampler->census) && (sampler->emulator = emulator_create());
}

static void
sampler_deinit(struct sampler *sampler)
{
	emulator_destroy(sampler->emulator);
	free(sampler->burst.branches);
	announcer_deinit(&sampler->announcer);
	census_deinit(&sampler->census);
}

bool
sample_service(const struct sampling *sampling, struct service *service, struct perf_writer *writer,
	       struct summary *ret)
{
	AUTO(sampler_deinit)
	struct sampler sampler = {
		.options = sampling, .service = service, .writer = writer, .summary = ret};

	*ret = (struct summary){0};
	if (!sampler_init(&sampler))
		return false;
	tracee_prepare();
	while (!is_finished(&sampler)) {
		sampler.unpublished = NULL;
		if (!tracer_run(take_turns, &sampler) ||
		    (sampler.unpublished && !publish_burst(&sampler, sampler.unpublished)))
			return false;
	}
	ret->elapsed = clock_now() - sampler.began;
	return perf_writer_flush(writer);
}
