#include "ocolos-swap/process/stop_all.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <errno.h>
#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "ocolos-swap/process/worker.h"

/* How long a thread may take to stop before we ask what keeps it. */
#define SLICE (MILLISECOND / 4)

static bool
interrupt(struct world *world, const struct process *process, pid_t tid)
{
	struct world_thread thread = {0};
	const int error = tracee_seize(&thread.tracee, tid);

	if (error)
		return error == ESRCH || proc_explain_refusal(process->pid, tid);
	tracee_interrupt(&thread.tracee);
	vec_push(&world->threads, thread);
	table_add(&world->attached, pid_t, &tid);
	return true;
}

/* A thread that waits in one of these may yet add or remove one, or have a child on its memory. */
static bool
changes_threads(long call)
{
	return call == SYS_clone || call == SYS_clone3 || call == SYS_vfork || call == SYS_exit ||
	       call == SYS_execve || call == SYS_execveat;
}

/* The file reads "running", or gives the system call, its arguments, and then sp and pc. */
static bool
is_blocked(const struct process *process, struct tracee *tracee)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/syscall", process->pid, tracee->tid);
	AUTO(buffer_deinit) struct buffer line = {0};
	char *field;

	if (!read_whole_file(path, 4096, &line))
		return false;
	buffer_put_string(&line, "");
	if (changes_threads(strtol((char *)line.data, &field, 10)) || *field != ' ')
		return false;
	while (*field == ' ') {
		tracee->regs.rsp = tracee->regs.rip;
		tracee->regs.rip = strtoull(field + 1, &field, 16);
	}
	return tracee->regs.rip != 0;
}

static bool
await_stops(struct world *world, const struct process *process, uint64_t deadline)
{
	for (;;) {
		const uint64_t slice_end = MIN(clock_now() + SLICE, deadline);
		pid_t late = 0;

		vec_for_each (thread, &world->threads) {
			if (thread->blocked ||
			    tracee_wait(&thread->tracee, slice_end) != TRACEE_RUNNING)
				continue;
			thread->blocked = is_blocked(process, &thread->tracee);
			if (!thread->blocked)
				late = thread->tracee.tid;
		}
		if (!late)
			return true;
		if (slice_end == deadline)
			return fail("thread %d did not stop in time; try again, or raise --timeout",
				    late);
	}
}

/* A listing can skip a thread while another exits, but the directory's link count cannot. */
static bool
listing_is_whole(const struct world *world, const struct process *process)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", process->pid);
	struct stat status;

	return stat(path, &status) == 0 && status.st_nlink == world->listed.count + 2;
}

/* Interrupts the threads that began meanwhile, and says whether there was none. */
static enum world_state
catch_newcomers(struct world *world, const struct process *process, bool *ret_none)
{
	if (!proc_list_threads(process->pid, &world->listed))
		return WORLD_FAILED;
	*ret_none = listing_is_whole(world, process);
	vec_for_each (tid, &world->listed) {
		if (table_find(&world->attached, tid))
			continue;
		const enum thread_kind kind = thread_kind(process, *tid);
		if (kind == THREAD_INERT)
			continue;
		/* Even one that is gone by now may have started another first. */
		*ret_none = false;
		if (kind != THREAD_GONE && !interrupt(world, process, *tid))
			return WORLD_BUSY;
	}
	return WORLD_STOPPED;
}

enum world_state
world_stop(struct world *world, const struct process *process, uint64_t patience)
{
	*world = (struct world){0};
	const bool listed = list_user_threads(process, &world->listed);

	worker_begin_critical();
	world->started = clock_now();
	if (!listed)
		return WORLD_FAILED;
	vec_for_each (tid, &world->listed)
		if (!interrupt(world, process, *tid))
			return WORLD_BUSY;

	/* Each thread takes its time to stop, even on an idle machine. */
	const uint64_t deadline = clock_now() + patience + world->threads.count * MILLISECOND / 20;
	for (bool complete = false; await_stops(world, process, deadline);) {
		const enum world_state state = catch_newcomers(world, process, &complete);

		if (state != WORLD_STOPPED || complete)
			return state;
		if (clock_now() >= deadline) {
			fail("the threads of process %d keep changing; try again", process->pid);
			break;
		}
	}
	return WORLD_BUSY;
}

/* Returns a thread that is yet to stop, or 0. */
static pid_t
release_stragglers(struct world *world)
{
	const uint64_t slice_end = clock_now() + SLICE;
	pid_t late = 0;

	vec_for_each (thread, &world->threads) {
		if (tracee_wait(&thread->tracee, slice_end) == TRACEE_RUNNING)
			late = thread->tracee.tid;
		tracee_release(&thread->tracee);
	}
	return late;
}

bool
world_resume(struct world *world, const struct process *process, uint64_t *ret)
{
	/* Sleepers first: a busy thread may take our CPU as soon as it is free. */
	vec_for_each (thread, &world->threads)
		if (tracee_wait(&thread->tracee, 0) == TRACEE_HELD &&
		    tracee_was_asleep(&thread->tracee))
			tracee_release(&thread->tracee);
	vec_for_each (thread, &world->threads)
		tracee_release(&thread->tracee);
	*ret = clock_now() - world->started;

	const uint64_t deadline = clock_now() + process->timeout;
	pid_t late;
	while ((late = release_stragglers(world)) && clock_now() < deadline)
		continue;
	worker_end_critical();
	vec_deinit(&world->threads);
	table_deinit(&world->attached);
	vec_deinit(&world->listed);
	return !late || fail("thread %d did not stop in time; it is stuck in the kernel", late);
}
