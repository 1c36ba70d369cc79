#include "ocolos-swap/load/sandbox.h"

#include <sys/syscall.h>

#include <errno.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "ocolos-swap/load/seccomp_eval.h"
#include "ocolos-swap/process/stop_one.h"

#define ANY ANY_ARGUMENT

enum { GET_SECCOMP_FILTER = 0x420c }; /* a request that older C libraries do not name */

struct inspection {
	enum intrusion intrusion;
	bool done;
	struct table depths; /* the counts of filters of the threads that have been inspected */
};

static bool
check_filters(const struct process *process, pid_t tid, enum intrusion intrusion)
{
	enum { CODE = PROT_READ | PROT_EXEC, DATA = PROT_READ | PROT_WRITE };
	/* What the kernel and the stub may call on our account. */
	const struct need {
		enum intrusion intrusion;
		struct system_call call;
	} needs[] = {
		{INTRUSION_STOP, SYSTEM_CALL(restart_syscall, ANY, ANY, ANY, ANY, ANY, ANY)},
		{INTRUSION_ADVISE, SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, ANY, 0, 8, ANY, ANY)},
		{INTRUSION_ADVISE, SYSTEM_CALL(madvise, ANY, ANY, MADV_DONTNEED)},
		{INTRUSION_MAP, SYSTEM_CALL(mmap, 0, ANY, DATA, MAP_PRIVATE | MAP_ANONYMOUS, ANY)},
		{INTRUSION_MAP, SYSTEM_CALL(openat, ANY, ANY, MAPPED_FILE_FLAGS)},
		{INTRUSION_MAP, SYSTEM_CALL(mmap, ANY, ANY, CODE, MAP_EXACTLY_THERE, ANY)},
		{INTRUSION_MAP, SYSTEM_CALL(close, ANY, ANY, ANY, ANY, ANY, ANY)},
		{INTRUSION_MAP, SYSTEM_CALL(munmap, ANY, ANY, ANY, ANY, ANY, ANY)},
		{INTRUSION_PASS, SYSTEM_CALL(socketpair, AF_UNIX, PASSING_SOCKET_TYPE, 0, ANY)},
		{INTRUSION_PASS, SYSTEM_CALL(recvmsg, ANY, ANY, PASSING_FLAGS)},
	};
	static struct sock_filter filter[BPF_MAXINSNS];
	long length;

	for (size_t i = 0; (length = syscall(SYS_ptrace, GET_SECCOMP_FILTER, tid, i, filter)) >= 0;
	     i++)
		for (const struct need *need = needs; need < needs + ARRAY_SIZE(needs); need++)
			if (need->intrusion <= intrusion &&
			    !bpf_allows(filter, (size_t)length, &need->call))
				return fail(
					"the seccomp filter of process %d would deny %s or kill "
					"for it; allow that call",
					process->pid, need->call.name);
	return errno == ENOENT || errno == ESRCH ||
	       fail("process %d has a seccomp filter that only an unconfined root may read; "
		    "give --ignore-seccomp if it allows openat and mmap",
		    process->pid);
}

static enum visit
inspect(struct process *process, struct tracee *tracee, void *context)
{
	struct inspection *const inspection = context;

	inspection->done = true;
	if (!check_filters(process, tracee->tid, INTRUSION_STOP)) {
		tracee_avoid_restart_syscall(tracee);
		return VISIT_FAILED;
	}
	return check_filters(process, tracee->tid, inspection->intrusion) ? VISIT_NEXT
									  : VISIT_FAILED;
}

static void
inspection_deinit(struct inspection *inspection)
{
	table_deinit(&inspection->depths);
}

/* A kernel that does not tell makes each thread a kind of its own. */
static uint64_t
depth_of_filters(pid_t tid)
{
	uint64_t depth;

	return proc_status_number(tid, "Seccomp_filters", 0, &depth) ? depth : (uint64_t)tid;
}

/* Sets `done` unless the thread has filters that it would not have liked to stop for. */
static bool
inspect_thread(struct process *process, pid_t tid, struct inspection *inspection, bool is_optional)
{
	const struct visitor visitor = {inspect, .context = inspection, .is_optional = is_optional};
	uint64_t mode;

	/* The line is missing if the thread has exited, or the kernel has no seccomp. */
	inspection->done =
		!proc_status_number(tid, "Seccomp", 0, &mode) || mode == SECCOMP_MODE_DISABLED;
	if (inspection->done)
		return true;
	if (mode != SECCOMP_MODE_FILTER)
		return fail("process %d is in strict seccomp mode, which would kill it",
			    process->pid);
	if (visit_thread(process, tid, &visitor) == VISIT_FAILED)
		return false;
	const uint64_t depth = depth_of_filters(tid);
	if (inspection->done)
		(void)table_get(&inspection->depths, uint64_t, &depth);
	return true;
}

/* Threads that have equally many filters are taken to have inherited the same. */
static bool
insist(struct process *process, pid_t tid, struct inspection *inspection)
{
	const uint64_t depth = depth_of_filters(tid);
	const uint64_t deadline = clock_now() + process->timeout;

	for (; !table_find(&inspection->depths, &depth); usleep(1000)) {
		if (!inspect_thread(process, tid, inspection, false))
			return false;
		if (inspection->done || thread_kind(process, tid) < THREAD_USER)
			break;
		if (clock_now() >= deadline)
			return fail_as(FAILURE_BUSY,
				       "thread %d could not be stopped to read its seccomp filter; "
				       "try again, or give --ignore-seccomp",
				       tid);
	}
	return true;
}

static bool
check_seccomp(struct process *process, const struct thread_ids *threads, enum intrusion intrusion)
{
	AUTO(inspection_deinit) struct inspection inspection = {.intrusion = intrusion};
	AUTO_FREE struct thread_ids reluctant = {0};

	vec_for_each (tid, threads) {
		if (!inspect_thread(process, *tid, &inspection, true))
			return false;
		if (!inspection.done)
			vec_push(&reluctant, *tid);
	}
	vec_for_each (tid, &reluctant)
		if (!insist(process, *tid, &inspection))
			return false;
	return true;
}

static bool
check_shadow_stack(const struct process *process, pid_t tid)
{
	AUTO_FREE char *features = proc_status_text(tid, "x86_Thread_features");

	return !features || !strstr(features, "shstk") ||
	       fail("process %d enforces a shadow stack, so its frames cannot move; start it without",
		    process->pid);
}

bool
confinement_check(struct process *process, enum intrusion intrusion, bool ignore_seccomp)
{
	AUTO_FREE struct thread_ids threads = {0};

	if (!list_user_threads(process, &threads))
		return false;
	vec_for_each (tid, &threads)
		if (!check_shadow_stack(process, *tid))
			return false;
	return ignore_seccomp || check_seccomp(process, &threads, intrusion);
}
