#include "lib/proc/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"

enum { MAX_TEXT_SIZE = 4 << 20 };
/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum { STAT_STATE = 3, STAT_USER = 14, STAT_SYSTEM = 15, STAT_START = 22, STAT_START_BRK = 47 };

static char *
read_thread_text(pid_t pid, pid_t tid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/%s", pid, tid, name);

	return read_text_file(path, MAX_TEXT_SIZE);
}

/* The word at `index`, from 0, as a decimal number. */
static bool
number_at(const char *text, size_t index, uint64_t *ret)
{
	text += strspn(text, " \t");
	while (index--) {
		text += strcspn(text, " \t");
		text += strspn(text, " \t");
	}
	*ret = strtoull(text, NULL, 10);
	return isdigit((unsigned char)*text);
}

static int
compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

bool
proc_list_threads(pid_t pid, struct thread_ids *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
	DIR *const directory = opendir(path);

	ret->count = 0;
	if (!directory)
		return errno == ENOENT ? fail("no process has pid %d", pid)
				       : fail_errno("cannot open '%s'", path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		uint64_t tid;
		if (number_at(entry->d_name, 0, &tid))
			vec_push(ret, (pid_t)tid);
	}
	closedir(directory);
	vec_sort(ret, compare_ids);
	return true;
}

static bool
thread_lives(pid_t pid, pid_t tid)
{
	struct proc_stat stat;

	return proc_read_stat(pid, tid, &stat) && stat.state != 'Z' && stat.state != 'X';
}

pid_t
proc_live_thread(pid_t pid)
{
	AUTO_FREE struct thread_ids threads = {0};

	if (thread_lives(pid, pid))
		return pid;
	if (!proc_list_threads(pid, &threads))
		return 0;
	vec_for_each (tid, &threads) {
		if (thread_lives(pid, *tid))
			return *tid;
	}
	return 0;
}

bool
proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *ret)
{
	AUTO_FREE char *text = read_thread_text(pid, tid, "stat");
	uint64_t user, system;

	if (!text)
		return false;

	/* The thread's name may hold blanks and parentheses of its own. */
	const char *const name_end = strrchr(text, ')');
	if (!name_end || !number_at(name_end + 1, STAT_USER - STAT_STATE, &user) ||
	    !number_at(name_end + 1, STAT_SYSTEM - STAT_STATE, &system) ||
	    !number_at(name_end + 1, STAT_START - STAT_STATE, &ret->start_time) ||
	    !number_at(name_end + 1, STAT_START_BRK - STAT_STATE, &ret->start_brk))
		return fail("cannot understand '/proc/%d/task/%d/stat'", pid, tid);
	ret->state = name_end[2];
	ret->cpu_ticks = user + system;
	return true;
}

bool
proc_is_alive(pid_t pid, uint64_t start_time)
{
	struct proc_stat stat;

	return proc_read_stat(pid, pid, &stat) && stat.start_time == start_time &&
	       proc_live_thread(pid);
}

bool
proc_cpu_time(pid_t pid, uint64_t *ret)
{
	clockid_t clock;
	struct timespec time;

	errno = clock_getcpuclockid(pid, &clock);
	if (errno || clock_gettime(clock, &time) != 0)
		return fail_errno("cannot read the CPU time of process %d", pid);
	*ret = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
	return true;
}

bool
proc_thread_times(pid_t pid, pid_t tid, struct thread_times *ret)
{
	AUTO_FREE char *text = read_thread_text(pid, tid, "schedstat");
	struct proc_stat stat;

	if (text && number_at(text, 0, &ret->running) && number_at(text, 1, &ret->queued) &&
	    number_at(text, 2, &ret->arrivals) && ret->running)
		return true;
	if (!proc_read_stat(pid, tid, &stat))
		return false;
	ret->running = stat.cpu_ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
	ret->queued = ret->arrivals = 0;
	return true;
}

/* What follows "KEY:" at the start of a line, to the end of the text; NULL if there is none. */
static const char *
find_field(const char *status, const char *key)
{
	const size_t length = strlen(key);

	for (const char *line = status; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	}
	return NULL;
}

enum thread_activity
proc_thread_activity(pid_t pid, pid_t tid)
{
	struct proc_stat stat;
	struct thread_times times;
	uint64_t voluntary, forced;

	if (!proc_read_stat(pid, tid, &stat) || stat.state != 'R' ||
	    !proc_thread_times(pid, tid, &times))
		return THREAD_NOT_RUNNING;

	/* Linux does not say so, but a thread that has come to a CPU oftener than it left is there.
	 */
	AUTO_FREE char *status = read_thread_text(pid, tid, "status");
	if (number_at(find_field(status, "voluntary_ctxt_switches") ?: "", 0, &voluntary) &&
	    number_at(find_field(status, "nonvoluntary_ctxt_switches") ?: "", 0, &forced) &&
	    times.arrivals > voluntary + forced)
		return THREAD_ON_CPU;
	return THREAD_RUNNABLE;
}

char *
proc_status_text(pid_t pid, const char *key)
{
	AUTO_FREE char *text = read_thread_text(pid, pid, "status");
	const char *const value = find_field(text, key);

	if (text && !value)
		fail("'/proc/%d/status' has no line for %s", pid, key);
	return value ? xstrndup(value, strcspn(value, "\n")) : NULL;
}

bool
proc_status_number(pid_t pid, const char *key, size_t index, uint64_t *ret)
{
	AUTO_FREE char *value = proc_status_text(pid, key);

	return value && (number_at(value, index, ret) ||
			 fail("cannot understand %s in '/proc/%d/status'", key, pid));
}

static char *
executable_link(pid_t pid)
{
	return xasprintf("/proc/%d/exe", proc_live_thread(pid) ?: pid);
}

char *
proc_executable_path(pid_t pid)
{
	AUTO_FREE char *link = executable_link(pid);
	char path[PATH_MAX];
	const ssize_t length = readlink(link, path, sizeof(path) - 1);

	if (length < 0) {
		fail_errno("cannot read '%s'", link);
		return NULL;
	}
	path[length] = '\0';
	maps_strip_deleted(path);
	return xstrdup(path);
}

int
proc_open_executable(pid_t pid)
{
	AUTO_FREE char *link = executable_link(pid);
	const int fd = open(link, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		fail_errno("cannot open '%s', the executable of process %d", link, pid);
	return fd;
}

/* The device is not compared: on overlayfs and Btrfs, stat(2) and the maps disagree about it. */
static bool
is_mapped_file(const struct stat *status, const struct mapping *mapping)
{
	return S_ISREG(status->st_mode) && status->st_ino == mapping->inode;
}

static int
open_if_mapped(const char *path, const struct mapping *mapping)
{
	struct stat status;

	/* Look first: merely opening a device can have effects. */
	if (stat(path, &status) != 0 || !is_mapped_file(&status, mapping))
		return -1;

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || (fstat(fd, &status) == 0 && is_mapped_file(&status, mapping)))
		return fd;
	close(fd);
	return -1;
}

int
proc_open_mapped_file(pid_t pid, const struct mapping *mapping)
{
	const pid_t tid = proc_live_thread(pid) ?: pid;
	AUTO_FREE char *direct = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
					   mapping->start, mapping->end);
	AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", tid, mapping->path);
	AUTO_FREE char *executable = executable_link(tid);
	const char *const routes[] = {direct, in_its_root, mapping->path, executable};

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		const int fd = open_if_mapped(routes[i], mapping);
		if (fd >= 0)
			return fd;
	}
	fail("cannot open '%s' as process %d has it mapped: %s; run as root", mapping->path, pid,
	     mapping->deleted ? "it was deleted or replaced" : "it is unreadable or out of reach");
	return -1;
}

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
	fail("process %d is already traced by %s (pid %d); detach that first", pid,
	     name ?: "another", tracer);
	errno = EBUSY;
	return false;
}

static const char *
yama_advice(void)
{
	AUTO_FREE char *scope = read_text_file("/proc/sys/kernel/yama/ptrace_scope", MAX_TEXT_SIZE);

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
	if (geteuid() != 0 && proc_status_number(tid, "Uid", 1, &owner) && owner != geteuid())
		return fail("no permission to trace process %d: it belongs to user %" PRIu64
			    "; run as that user or as root",
			    pid, owner);
	return fail("no permission to trace process %d: %s", pid, yama_advice());
}

static bool
check_x86_64(pid_t pid)
{
	AUTO(close_fd) int fd = proc_open_executable(pid);
	Elf64_Ehdr header;

	if (fd < 0)
		return errno == ENOENT ? fail("process %d is a kernel thread", pid) : false;
	if (read(fd, &header, sizeof(header)) != sizeof(header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
		return fail("process %d is not an x86-64 program; no other kind is supported", pid);
	return true;
}

bool
proc_check_traceable(pid_t pid)
{
	const pid_t tid = proc_live_thread(pid);

	if (!tid)
		return fail("no running process has pid %d", pid);

	/* Opening this file takes the same permission as attaching. */
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
	AUTO(close_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);
	if (memory < 0 && (errno == EACCES || errno == EPERM))
		return proc_explain_refusal(pid, tid);
	return check_x86_64(pid) && check_no_tracer(pid, tid);
}
