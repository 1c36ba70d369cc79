#include "ocolos-swap/process/stop_one.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "ocolos-swap/process/worker.h"

/* From the kernel's task flags. */
enum { PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000 };

enum thread_kind
thread_kind(const struct process *process, pid_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/stat", process->pid, tid);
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
		return tid == process->pid ? THREAD_INERT : THREAD_GONE;
	if (flags & (PF_IO_WORKER | PF_USER_WORKER))
		return THREAD_INERT;
	return state == 'D' ? THREAD_USER_BLOCKED : THREAD_USER;
}

bool
list_user_threads(const struct process *process, struct thread_ids *ret)
{
	size_t kept = 0;

	if (!proc_list_threads(process->pid, ret))
		return false;
	for (size_t i = 0; i < ret->count; i++)
		if (thread_kind(process, ret->items[i]) >= THREAD_USER)
			ret->items[kept++] = ret->items[i];
	ret->count = kept;
	return true;
}

/* Since it was listed, the id may have gone to another process, or the program been replaced. */
static bool
is_still_ours(const struct process *process, pid_t tid)
{
	return (tgkill(process->pid, tid, 0) == 0 || errno != ESRCH) &&
	       process_check_alive(process);
}

enum visit
visit_thread(struct process *process, pid_t tid, const struct visitor *visitor)
{
	enum visit result = VISIT_NEXT;
	struct tracee tracee;

	worker_begin_critical();
	const int error = tracee_hold(&tracee, tid, clock_now() + process->timeout);
	const uint64_t start = clock_now();
	const bool held = !error && is_still_ours(process, tid);
	if (held)
		result = visitor->held(process, &tracee, visitor->context);
	tracee_release(&tracee);
	const uint64_t duration = clock_now() - start;
	worker_end_critical();

	if (error == ETIMEDOUT) {
		fail("thread %d did not stop in time; it is stuck in the kernel", tid);
		return VISIT_FAILED;
	}
	if (held && duration > process->longest_hold)
		process->longest_hold = duration;
	if (held && result != VISIT_FAILED && visitor->released)
		visitor->released(process, visitor->context);
	return result;
}

enum visit
visit_threads(struct process *process, const struct visitor *visitor)
{
	AUTO_FREE struct thread_ids threads = {0};
	enum visit result = VISIT_NEXT;

	if (!process_check_alive(process) || !proc_list_threads(process->pid, &threads))
		return VISIT_FAILED;
	for (size_t i = 0; i < threads.count && result == VISIT_NEXT; i++)
		if (thread_kind(process, threads.items[i]) == THREAD_USER)
			result = visit_thread(process, threads.items[i], visitor);
	return result;
}
