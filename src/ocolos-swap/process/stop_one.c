#include "ocolos-swap/hold.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "ocolos-swap/worker.h"

/* From the kernel's task flags. */
enum { PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000 };

enum thread_kind
thread_kind(const struct target *target, pid_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/stat", target->pid, tid);
	AUTO(buffer_deinit) struct buffer line = {0};
	unsigned flags;
	char state;

	if (!read_whole_file(path, 4096, &line))
		return THREAD_GONE;
	buffer_put_string(&line, "");
	const char *const fields = strrchr((char *)line.data, ')');
	if (!fields || sscanf(fields, ") %c %*d %*d %*d %*d %*d %u", &state, &flags) != 2)
		return THREAD_GONE;
	if (state == 'Z' || state == 'X')
		return tid == target->pid ? THREAD_INERT : THREAD_GONE;
	if (flags & (PF_IO_WORKER | PF_USER_WORKER))
		return THREAD_INERT;
	return state == 'D' ? THREAD_USER_BLOCKED : THREAD_USER;
}

bool
list_user_threads(const struct target *target, struct thread_ids *ret)
{
	size_t kept = 0;

	if (!proc_list_threads(target->pid, ret))
		return false;
	for (size_t i = 0; i < ret->count; i++)
		if (thread_kind(target, ret->items[i]) >= THREAD_USER)
			ret->items[kept++] = ret->items[i];
	ret->count = kept;
	return true;
}

/* Since it was listed, the id may have gone to another process, or the program been replaced. */
static bool
is_still_ours(const struct target *target, pid_t tid)
{
	return (tgkill(target->pid, tid, 0) == 0 || errno != ESRCH) && target_check_alive(target);
}

enum visit
visit_thread(struct target *target, pid_t tid, const struct visitor *visitor)
{
	enum visit result = VISIT_NEXT;
	struct tracee tracee;

	worker_begin_critical();
	const int error = tracee_hold(&tracee, tid, tracee_clock() + target->timeout);
	const uint64_t start = tracee_clock();
	const bool held = !error && is_still_ours(target, tid);
	if (held)
		result = visitor->held(target, &tracee, visitor->context);
	tracee_release(&tracee);
	const uint64_t duration = tracee_clock() - start;
	worker_end_critical();

	if (error == ETIMEDOUT) {
		fail("thread %d did not stop in time; it is stuck in the kernel", tid);
		return VISIT_FAILED;
	}
	if (held && duration > target->longest_hold)
		target->longest_hold = duration;
	if (held && result != VISIT_FAILED && visitor->released)
		visitor->released(target, visitor->context);
	return result;
}

enum visit
visit_threads(struct target *target, const struct visitor *visitor)
{
	AUTO_FREE struct thread_ids threads = {0};
	enum visit result = VISIT_NEXT;

	if (!target_check_alive(target) || !proc_list_threads(target->pid, &threads))
		return VISIT_FAILED;
	for (size_t i = 0; i < threads.count && result == VISIT_NEXT; i++)
		if (thread_kind(target, threads.items[i]) == THREAD_USER)
			result = visit_thread(target, threads.items[i], visitor);
	return result;
}
