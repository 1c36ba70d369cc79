#include "lib/proc/traceable.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/proc/executable.h"
#include "lib/proc/procfs.h"

enum { MAX_SETTING_SIZE = 64 };

pid_t
proc_tracer(pid_t tid)
{
	uint64_t tracer;

	return proc_status_number(tid, "TracerPid", 0, &tracer) ? (pid_t)tracer : 0;
}

static bool
check_no_tracer(pid_t pid, pid_t tid)
{
	const pid_t tracer = proc_tracer(tid);

	if (!tracer)
		return true;

	AUTO_FREE char *name = proc_status_text(tracer, "Name");
	return fail_as(FAILURE_BUSY,
		       "process %d is already traced by %s (pid %d); detach that first", pid,
		       name ?: "another", tracer);
}

static const char *
yama_advice(void)
{
	AUTO_FREE char *scope =
		read_text_file("/proc/sys/kernel/yama/ptrace_scope", MAX_SETTING_SIZE);

	switch (scope ? *scope : '\0') {
	case '\0':
		return "this kernel has no kernel.yama.ptrace_scope, so the process is not dumpable or "
		       "a security policy forbids it; run with CAP_SYS_PTRACE";
	case '0':
		return "kernel.yama.ptrace_scope is 0, so the process is not dumpable or a security "
		       "policy forbids it; run with CAP_SYS_PTRACE";
	case '1':
		return "kernel.yama.ptrace_scope is 1, which allows descendants only; run with "
		       "CAP_SYS_PTRACE, or have root run 'sysctl kernel.yama.ptrace_scope=0'";
	case '2':
		return "kernel.yama.ptrace_scope is 2; run with CAP_SYS_PTRACE";
	default:
		return "kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot";
	}
}

bool
proc_explain_refusal(pid_t pid, pid_t tid)
{
	uint64_t owner;

	if (!check_no_tracer(pid, tid))
		return false;
	if (proc_is_exiting(tid))
		return fail_as(FAILURE_GONE, "process %d has exited", pid);
	if (geteuid() != 0 && proc_status_number(tid, "Uid", 1, &owner) && owner != geteuid())
		return fail_as(FAILURE_DENIED,
			       "no permission to trace process %d: it belongs to user %" PRIu64
			       "; run as that user or as root",
			       pid, owner);
	return fail_as(FAILURE_DENIED, "no permission to trace process %d: %s", pid, yama_advice());
}

static bool
check_x86_64(pid_t pid)
{
	AUTO(close_fd) int fd = proc_open_executable(pid);
	Elf64_Ehdr header;

	if (fd < 0)
		return failure_kind() == FAILURE_MISSING &&
		       fail_as(FAILURE_UNSUPPORTED, "process %d is a kernel thread", pid);
	if (read(fd, &header, sizeof(header)) != sizeof(header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
		return fail_as(FAILURE_UNSUPPORTED,
			       "process %d is not an x86-64 program; no other kind is supported",
			       pid);
	return true;
}

bool
proc_check_traceable(pid_t pid)
{
	const pid_t tid = proc_live_thread(pid);

	if (!tid)
		return fail_as(FAILURE_GONE, "no running process has pid %d", pid);

	/* Opening this file takes the same permission as attaching. */
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
	AUTO(close_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);
	if (memory < 0 && (errno == EACCES || errno == EPERM))
		return proc_explain_refusal(pid, tid);
	return check_x86_64(pid) && check_no_tracer(pid, tid);
}
