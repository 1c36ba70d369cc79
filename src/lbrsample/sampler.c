#include "lbrsample/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#include "lbrsample/announce.h"
#include "lbrsample/hold.h"
#include "lbrsample/census.h"
#include "lib/base/clock.h"

/* A burst may take this long for each branch of its depth, but always the least time. */
enum { TIME_PER_BRANCH = 1 * MICROSECOND, LEAST_BURST_TIME = 500 * MICROSECOND };
/* Searching for a running thread, and reading the mappings, each get this part of our time. */
enum { SEARCH_RARITY = 25, MAPS_RARITY = 100 };
/* A refusal may come from a tracer that left before we could look, but not this often in a row. */
enum { MOST_REFUSALS = 20 };
enum { MOST_REHEARSALS = 8, BRANCHES_PER_NEW_BLOCK = 64 };

struct sampler {
	const struct sampling *options;
	struct perf_writer *writer;
	struct summary *summary;
	uint64_t start_time; /* of the process, as proc_is_alive() wants it */
	uint64_t began;
	struct threads threads;
	struct pace pace;
	struct mappings mappings;
	bool mappings_in_doubt;
	uint64_t next_maps_reading, next_search;
	struct emulator *emulator;
	struct burst burst;
	unsigned refusals;
};

static uint64_t
burst_time(const struct sampling *options)
{
	return MAX(options->depth * TIME_PER_BRANCH, LEAST_BURST_TIME);
}

static bool
is_finished(const void *context)
{
	const struct sampler *const sampler = context;
	const struct sampling *const options = sampler->options;

	return *options->interrupted ||
	       (options->duration && clock_now() - sampler->began >= options->duration) ||
	       (options->branches && sampler->summary->branches >= options->branches);
}

static bool
note_refusal(struct sampler *sampler, pid_t tid, int error)
{
	if (error == ESRCH || error == ETIMEDOUT)
		return true;
	if (error != EPERM)
		return fail("cannot trace process %d: %s", sampler->options->pid, strerror(error));
	sampler->summary->misses[MISSED_TRACED]++;
	return proc_tracer(tid) || ++sampler->refusals < MOST_REFUSALS ||
	       proc_explain_refusal(sampler->options->pid, tid);
}

static void
note_exit(struct sampler *sampler, const struct tracee *tracee)
{
	if (tracee->reaped && tracee->tid == sampler->options->pid)
		sampler->summary->wait_status = tracee->wait_status;
}

/*
 * Threads wake, and give up their CPU, in system calls.  To sample one that queues there would
 * weigh the wait and not the work.
 */
static bool
is_at_work(const struct tracee *tracee, bool on_cpu)
{
	return !tracee_was_asleep(tracee) && !tracee->job_stopped &&
	       (on_cpu || !cpu_in_system_call(&tracee->regs));
}

/* All that happens while a thread is held.  *ret_ran says whether there was a burst. */
static bool
run_burst(struct sampler *sampler, pid_t tid, bool on_cpu, bool *ret_ran)
{
	struct hold hold;
	const struct user_regs_struct *const regs = &hold.tracee.regs;
	const int error = hold_begin(&hold, tid, on_cpu, is_finished, sampler);

	if (error) {
		note_exit(sampler, &hold.tracee);
		return note_refusal(sampler, tid, error);
	}
	sampler->refusals = 0;
	if (!is_at_work(&hold.tracee, on_cpu)) {
		sampler->summary->misses[MISSED_ASLEEP]++;
	} else if (cpu_in_long_mode(regs) && cpu_load(&sampler->emulator->cpu, tid, regs)) {
		sampler->burst.deadline = clock_now() + burst_time(sampler->options);
		emulator_run(sampler->emulator, &sampler->burst);
		*ret_ran = true;
	}

	const uint64_t held = hold_end(&hold);
	note_exit(sampler, &hold.tracee);
	pace_spend(&sampler->pace, held);
	sampler->summary->held += held;
	sampler->summary->longest_hold = MAX(sampler->summary->longest_hold, held);
	return cpu_in_long_mode(regs) ||
	       fail("process %d is not an x86-64 program; no other kind is supported",
		    sampler->options->pid);
}

static bool
read_mappings(struct sampler *sampler)
{
	const uint64_t start = own_cpu_time();
	const bool first = !sampler->mappings.maps.count;

	if (!mappings_announce(&sampler->mappings, sampler->writer))
		return false;
	vvar_locate(&sampler->emulator->memory.vvar, &sampler->mappings.maps);
	sampler->mappings_in_doubt = false;
	sampler->next_maps_reading =
		first ? 0 : clock_now() + MAPS_RARITY * (own_cpu_time() - start);
	return true;
}

/* Code that has changed or is in no known mapping calls for a look now; other new code, soon. */
static bool
update_mappings(struct sampler *sampler, bool code_changed)
{
	const struct code *const code = &sampler->emulator->code;

	sampler->mappings_in_doubt |= code->grew;
	if (code_changed || !code_is_mapped(code, &sampler->mappings.maps) ||
	    (sampler->mappings_in_doubt && clock_now() >= sampler->next_maps_reading))
		return read_mappings(sampler);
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

/* Writes the burst if it can be trusted.  A fault suggests that it saw memory in mid-change. */
static bool
publish_burst(struct sampler *sampler)
{
	struct emulator *const emulator = sampler->emulator;
	struct burst *const burst = &sampler->burst;
	const pid_t pid = sampler->options->pid;

	if (emulator->memory.refusal)
		return fail("cannot read the memory of process %d: %s; allow process_vm_readv(2)",
			    pid, strerror(emulator->memory.refusal));

	/* The thread may have exited since, which is no reason to doubt the code. */
	emulator->memory.tid = proc_live_thread(pid);
	if (!emulator->memory.tid)
		return true;

	const bool code_changed = !code_verify(&emulator->code, &emulator->memory);
	if (!update_mappings(sampler, code_changed))
		return false;
	if (code_changed || !code_is_mapped(&emulator->code, &sampler->mappings.maps)) {
		sampler->summary->misses[MISSED_CODE_CHANGED]++;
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
rehearse(struct sampler *sampler, size_t blocks_before)
{
	const struct code *const code = &sampler->emulator->code;
	struct burst *const burst = &sampler->burst;

	for (int round = 0; round < MOST_REHEARSALS; round++) {
		if ((burst->ending != ENDED_FULL && burst->ending != ENDED_TIME) ||
		    code->blocks.count <= blocks_before + burst->count / BRANCHES_PER_NEW_BLOCK)
			break;
		blocks_before = code->blocks.count;
		burst->deadline = clock_now() + burst_time(sampler->options);
		emulator_run(sampler->emulator, burst);
	}
	sampler->mappings_in_doubt |= code->grew;
}

static bool
sample_thread(struct sampler *sampler, struct thread *thread, bool on_cpu)
{
	bool ran = false;

	emulator_reset(sampler->emulator, thread->tid);

	const size_t blocks_before = sampler->emulator->code.blocks.count;
	if (!run_burst(sampler, thread->tid, on_cpu, &ran))
		return false;
	threads_charge(&sampler->threads, thread, ran);
	if (!ran)
		return true;
	if (!publish_burst(sampler))
		return false;
	rehearse(sampler, blocks_before);
	return true;
}

static bool
take_turn(struct sampler *sampler)
{
	uint64_t cpu;
	bool on_cpu;

	if (!proc_cpu_time(sampler->options->pid, &cpu) || !pace_earn(&sampler->pace, cpu) ||
	    clock_now() < sampler->next_search)
		return true;
	if (!sampler->mappings.maps.count && !read_mappings(sampler))
		return false;

	const uint64_t start = own_cpu_time();
	struct thread *const thread = threads_choose(&sampler->threads, &on_cpu);
	/* A user who allows a high overhead is in a hurry. */
	const double rarity = MIN(SEARCH_RARITY, 0.5 / sampler->options->overhead);
	sampler->next_search = clock_now() + (uint64_t)(rarity * (double)(own_cpu_time() - start));
	if (!thread)
		return true;
	return sample_thread(sampler, thread, on_cpu);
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

static bool
sampler_init(struct sampler *sampler)
{
	const struct sampling *const options = sampler->options;
	struct proc_stat stat;
	uint64_t cpu;

	if (!proc_read_stat(options->pid, options->pid, &stat) ||
	    !proc_cpu_time(options->pid, &cpu))
		return false;
	sampler->start_time = stat.start_time;
	sampler->began = clock_now();
	pace_init(&sampler->pace, options->overhead, burst_time(options) + STOPPING_TIME, cpu);
	threads_init(&sampler->threads, options->pid);
	sampler->mappings.pid = options->pid;
	sampler->burst.depth = options->depth;
	sampler->burst.branches = xcalloc(options->depth, sizeof(struct branch));
	sampler->emulator = emulator_create();
	return sampler->emulator != NULL;
}

static void
sampler_deinit(struct sampler *sampler)
{
	emulator_destroy(sampler->emulator);
	free(sampler->burst.branches);
	mappings_deinit(&sampler->mappings);
	threads_deinit(&sampler->threads);
}

bool
sample_process(const struct sampling *sampling, struct perf_writer *writer, struct summary *ret)
{
	AUTO(sampler_deinit)
	struct sampler sampler = {.options = sampling, .writer = writer, .summary = ret};

	*ret = (struct summary){0};
	if (!sampler_init(&sampler))
		return false;
	tracee_prepare();
	while (!is_finished(&sampler)) {
		doze(&sampler);
		if (is_finished(&sampler) || !proc_is_alive(sampling->pid, sampler.start_time))
			break;
		if (!take_turn(&sampler))
			return false;
	}
	ret->elapsed = clock_now() - sampler.began;
	return perf_writer_flush(writer);
}
