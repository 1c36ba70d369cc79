#include "ocolos-swap/load/sandbox.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "ocolos-swap/load/seccomp_eval.h"
#include "ocolos-swap/load/stub.h"
#include "ocolos-swap/process/stop_one.h"

#define ANY ANY_ARGUMENT
#define CALL(name, ...)                                                                            \
	{                                                                                          \
#name, SYS_##name,                                                                 \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}
#define ANY_CALL(name) CALL(name, ANY, ANY, ANY, ANY, ANY, ANY)

enum {
	CODE = PROT_READ | PROT_EXEC,
	DATA = PROT_READ | PROT_WRITE,
	ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
	LIBRARY = MAP_PRIVATE | MAP_DENYWRITE,
};

/* What the kernel, the stub, and the dynamic linker with its malloc may call on our account. */
static const struct need {
	enum intrusion intrusion;
	struct system_call call;
} needs[] = {
	{INTRUSION_STOP, ANY_CALL(restart_syscall)},
	{INTRUSION_ADVISE, CALL(mmap, 0, ANY, DATA, ANONYMOUS, ANY, 0)},
	{INTRUSION_ADVISE, ANY_CALL(munmap)},
	{INTRUSION_ADVISE, CALL(rt_sigprocmask, SIG_SETMASK, ANY, 0, 8, ANY, ANY)},
	{INTRUSION_ADVISE, CALL(madvise, ANY, ANY, MADV_DONTNEED, ANY, ANY, ANY)},
	{INTRUSION_MAP, CALL(openat, ANY, ANY, O_RDONLY | O_CLOEXEC, ANY, ANY, ANY)},
	{INTRUSION_MAP, CALL(mmap, ANY, ANY, CODE, MAP_PRIVATE | MAP_FIXED_NOREPLACE, ANY, 0)},
	{INTRUSION_MAP, ANY_CALL(close)},
	{INTRUSION_MAP, ANY_CALL(futex)},
	{INTRUSION_DLOPEN, ANY_CALL(read)},
	{INTRUSION_DLOPEN, ANY_CALL(pread64)},
	{INTRUSION_DLOPEN, ANY_CALL(fstat)},
	{INTRUSION_DLOPEN, ANY_CALL(newfstatat)},
	{INTRUSION_DLOPEN, CALL(mmap, ANY, ANY, CODE, LIBRARY, ANY, 0)},
	{INTRUSION_DLOPEN, CALL(mmap, ANY, ANY, DATA, LIBRARY | MAP_FIXED, ANY, ANY)},
	{INTRUSION_DLOPEN, CALL(mmap, ANY, ANY, PROT_NONE, ANONYMOUS | MAP_NORESERVE, ANY, 0)},
	{INTRUSION_DLOPEN, CALL(mprotect, ANY, ANY, DATA, ANY, ANY, ANY)},
	{INTRUSION_DLOPEN, ANY_CALL(brk)},
	{INTRUSION_DLOPEN, ANY_CALL(getrandom)},
};

struct inspection {
	enum intrusion intrusion;
	bool done;
};

static bool
check_filters(const struct process *process, pid_t tid, enum intrusion intrusion)
{
	static struct sock_filter filter[BPF_MAXINSNS];
	long length;

	for (size_t i = 0; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, filter)) >= 0; i++)
		for (const struct need *need = needs; need < needs + ARRAY_SIZE(needs); need++)
			if (need->intrusion <= intrusion &&
			    !bpf_allows(filter, (size_t)length, &need->call))
				return fail(
					"the seccomp filter of process %d would deny %s or kill "
					"for it; allow that call",
					process->pid, need->call.name);
	return errno == ENOENT || errno == ESRCH ||
	       fail("process %d has a seccomp filter that only an unconfined root may read; "
		    "give --ignore-seccomp if it allows dlopen",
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

static bool
check_seccomp(struct process *process, pid_t tid, enum intrusion intrusion)
{
	struct inspection inspection = {.intrusion = intrusion};
	const struct visitor visitor = {.held = inspect, .context = &inspection};
	const uint64_t deadline = clock_now() + process->timeout;
	uint64_t mode;

	/* The line is missing if the thread has exited, or the kernel has no seccomp. */
	if (!proc_status_number(tid, "Seccomp", 0, &mode) || mode == SECCOMP_MODE_DISABLED)
		return true;
	if (mode != SECCOMP_MODE_FILTER)
		return fail("process %d is in strict seccomp mode, which would kill it",
			    process->pid);
	while (visit_thread(process, tid, &visitor) != VISIT_FAILED) {
		if (inspection.done || thread_kind(process, tid) < THREAD_USER)
			return true;
		if (clock_now() >= deadline)
			return proc_explain_refusal(process->pid, tid);
		usleep(1000);
	}
	return false;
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
		if (!check_shadow_stack(process, *tid) ||
		    (!ignore_seccomp && !check_seccomp(process, *tid, intrusion)))
			return false;
	return true;
}
