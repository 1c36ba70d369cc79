#include "ocolos-swap/process/stop_all.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <unistd.h>

#define REHEARSAL_PATIENCE (2 * MILLISECOND)
#define PATIENCE_PER_THREAD (200 * MICROSECOND)

enum { MAX_PASSES = 4 };

struct thread_index {
	uint64_t tid;
	size_t index;
};

static struct stopped_thread *
thread_by_id(const struct stop_all *all, pid_t tid)
{
	const uint64_t key = (uint64_t)tid;
	const struct thread_index *const found = table_find(&all->indexes, &key);

	return found ? &all->threads.items[found->index] : NULL;
}

static bool
needs_stopping(const struct stopped_thread *thread)
{
	return !thread->is_inert && !thread->stop.asleep &&
	       thread->stop.tracee.state != TRACEE_GONE;
}

/* Takes in the threads that have begun since the last call. */
static bool
list_threads(struct stop_all *all)
{
	AUTO_FREE struct thread_ids listed = {0};

	if (!proc_list_threads(all->process->pid, &listed))
		return false;
	vec_for_each (tid, &listed) {
		const uint64_t key = (uint64_t)*tid;

		if (thread_by_id(all, *tid))
			continue;
		table_add(&all->indexes, struct thread_index, &key)->index = all->threads.count;
		vec_push(&all->threads,
			 (struct stopped_thread){.stop.tracee.tid = *tid,
						 .is_inert = thread_kind(all->process, *tid) ==
							     THREAD_INERT});
	}
	return true;
}

/* A thread resumes at its own pc, and later at each that a signal interrupted or a call left. */
static void
find_resume_points(struct stop_all *all, struct stopped_thread *thread)
{
	stop_walk(&thread->stop, all->process, &all->stack);
	if (!all->stack.complete)
		stack_guess_rest(&all->stack, all->process, thread->stop.tracee.tid);
	thread->in_way.count = 0;
	vec_for_each (frame, &all->stack.frames)
		if (all->is_in_way(all->context, frame->pc))
			vec_push(&thread->in_way, frame->pc);
}

static void
release_stopped(struct stop_all *all)
{
	for (size_t i = 0; i < all->threads.count; i++) {
		siginfo_t info = {0};

		if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
			return;
		struct stopped_thread *const thread = thread_by_id(all, info.si_pid);
		if (!thread)
			return;
		stop_release(&thread->stop);
	}
}

/* Asking the kernel who has stopped takes a look at every thread, so wait for its signal. */
void
stop_all_idle(struct stop_all *all, uint64_t duration)
{
	const uint64_t end = clock_now() + duration;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (uint64_t now = end - duration; now <= end; now = clock_now() + 1) {
		const struct timespec left = {(time_t)((end - now) / SECOND),
					      (long)((end - now) % SECOND)};

		if (sigtimedwait(&child, NULL, &left) == SIGCHLD)
			release_stopped(all);
	}
}

/* Returns how many threads are left that do not sleep. */
static size_t
pass_over_sleepers(struct stop_all *all)
{
	size_t awake = 0;

	vec_for_each (thread, &all->threads) {
		if (!needs_stopping(thread))
			continue;
		if (stop_if_sleeping(&thread->stop, all->process))
			find_resume_points(all, thread);
		else
			stop_release(&thread->stop);
		stop_all_idle(all, 0);
	}
	release_stopped(all);
	vec_for_each (thread, &all->threads)
		awake += needs_stopping(thread);
	return awake;
}

/* Some wake during a long pass.  The next is shorter, so fewer do. */
bool
stop_all_sleepers(struct stop_all *all)
{
	if (!list_threads(all))
		return false;
	for (size_t pass = 0, before = all->threads.count; pass < MAX_PASSES; pass++) {
		const size_t awake = pass_over_sleepers(all);

		if (!awake || awake >= before)
			break;
		before = awake;
	}
	return true;
}

void
stop_all_rehearse(struct stop_all *all)
{
	vec_for_each (thread, &all->threads) {
		struct stop *const stop = &thread->stop;
		const uint64_t deadline = clock_now() + REHEARSAL_PATIENCE;

		if (!needs_stopping(thread) || !stop_attach(stop, all->process))
			continue;
		while (!stop_advance(stop, all->process) && clock_now() < deadline)
			tracee_wait(&stop->tracee, clock_now() + STOP_LOOK_INTERVAL);
		if (stop->asleep || stop->tracee.state == TRACEE_HELD)
			find_resume_points(all, thread);
		if (!stop->asleep)
			stop_release(stop);
		release_stopped(all);
	}
}

bool
stop_all_attach(struct stop_all *all)
{
	const uint64_t deadline = clock_now() + SAMPLER_PATIENCE;

	vec_for_each (thread, &all->threads) {
		while (needs_stopping(thread) && !stop_attach(&thread->stop, all->process)) {
			if (clock_now() >= deadline)
				return false;
			stop_all_idle(all, STOP_LOOK_INTERVAL);
		}
	}
	return true;
}

/* Returns a thread that is yet to stop, or NULL. */
static struct stop *
advance_awake(struct stop_all *all)
{
	struct stop *late = NULL;

	vec_for_each (index, &all->awake) {
		struct stop *const stop = &all->threads.items[*index].stop;

		if (!stop_attach(stop, all->process) || !stop_advance(stop, all->process))
			late = stop;
		/* The first request can take milliseconds, but nobody stands still yet. */
		if (!all->started)
			all->started = clock_now();
	}
	return late;
}

static bool
await_awake(struct stop_all *all, uint64_t patience)
{
	for (struct stop *late; (late = advance_awake(all));) {
		if (clock_now() - all->started >= patience + all->awake.count * PATIENCE_PER_THREAD)
			return (late->tracee.state != TRACEE_FREE ||
				stop_attach(late, all->process)) &&
			       stop_explain_delay(late);
		if (late->tracee.state == TRACEE_FREE)
			usleep(STOP_LOOK_INTERVAL / MICROSECOND);
		tracee_wait(&late->tracee, clock_now() + STOP_LOOK_INTERVAL);
	}
	return true;
}

/*
 * A listing is slow, and can skip a thread while another exits, but the directory's link count is
 * neither.  A thread that we trace counts until we have seen it exit.
 */
static bool
knows_every_thread(const struct stop_all *all)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", all->process->pid);
	struct stat status;
	nlink_t links = 2;

	if (stat(path, &status) != 0)
		return false;
	vec_for_each (thread, &all->threads) {
		const struct tracee *const tracee = &thread->stop.tracee;

		links += (!thread->is_inert && tracee->state != TRACEE_GONE) ||
			 syscall(SYS_tgkill, all->process->pid, tracee->tid, 0) == 0;
	}
	return links == status.st_nlink;
}

bool
stop_all_others(struct stop_all *all, uint64_t patience)
{
	all->awake.count = 0;
	all->started = 0;
	for (size_t next = 0;;) {
		for (; next < all->threads.count; next++) {
			struct stopped_thread *const thread = &all->threads.items[next];

			thread->was_asleep = thread->stop.asleep;
			if (needs_stopping(thread))
				vec_push(&all->awake, next);
		}
		if (!await_awake(all, patience))
			return false;
		if (!all->started)
			all->started = clock_now();
		if (knows_every_thread(all))
			return true;
		if (clock_now() - all->started >= patience + all->awake.count * PATIENCE_PER_THREAD)
			return fail_as(FAILURE_BUSY,
				       "the threads of process %d keep changing; try again",
				       all->process->pid);
		if (!list_threads(all))
			return false;
	}
}

size_t
stop_all_inspect(struct stop_all *all, struct resume_points *ret_in_way, pid_t *ret_traced)
{
	size_t count = 0;

	ret_in_way->count = 0;
	vec_for_each (thread, &all->threads) {
		if (thread->is_inert || thread->stop.tracee.state == TRACEE_GONE)
			continue;
		if (!thread->was_asleep)
			find_resume_points(all, thread);
		vec_for_each (pc, &thread->in_way)
			vec_push(ret_in_way, *pc);
		*ret_traced = thread->stop.tracee.tid;
		count++;
	}
	return count;
}

uint64_t
stop_all_resume(struct stop_all *all)
{
	/* Those that were interrupted in their sleep first: a busy one may take our CPU. */
	vec_for_each (index, &all->awake) {
		struct tracee *const tracee = &all->threads.items[*index].stop.tracee;

		if (tracee->state == TRACEE_HELD && tracee_was_asleep(tracee))
			tracee_release(tracee);
	}
	vec_for_each (index, &all->awake)
		tracee_release(&all->threads.items[*index].stop.tracee);
	release_stopped(all);

	const uint64_t length = all->started ? clock_now() - all->started : 0;
	vec_for_each (index, &all->awake) {
		stop_release(&all->threads.items[*index].stop);
		stop_all_idle(all, 0);
	}
	return length;
}

void
stop_all_deinit(struct stop_all *all)
{
	const uint64_t deadline = clock_now() + all->process->timeout;

	vec_for_each (thread, &all->threads) {
		stop_release(&thread->stop);
		stop_all_idle(all, 0);
	}
	/* Waiting for one thread must not keep another that has stopped meanwhile. */
	vec_for_each (thread, &all->threads)
		while (stop_is_unsettled(&thread->stop, all->process) && clock_now() < deadline)
			stop_all_idle(all, STOP_LOOK_INTERVAL);
	release_stopped(all);
	vec_for_each (thread, &all->threads)
		vec_deinit(&thread->in_way);
	vec_deinit(&all->threads);
	table_deinit(&all->indexes);
	vec_deinit(&all->awake);
	stack_deinit(&all->stack);
}
