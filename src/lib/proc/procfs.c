#include "lib/proc/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum { MAX_TEXT_SIZE = 4 << 20 };
/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_USER = 14,
	STAT_SYSTEM = 15,
	STAT_CHILDREN_USER = 16,
	STAT_CHILDREN_SYSTEM = 17,
	STAT_START_TIME = 22,
	STAT_START_CODE = 26,
	STAT_END_CODE = 27,
	STAT_START_STACK = 28,
	STAT_START_BRK = 47,
};
/* From the kernel's task flags. */
enum { PF_EXITING = 0x4, PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000, PF_KTHREAD = 0x200000 };

static char *
read_proc_file(const char *path)
{
	char *const text = read_text_file(path, MAX_TEXT_SIZE);

	if (!text && failure_kind() == FAILURE_MISSING)
		fail_as(FAILURE_GONE, "%s", failure());
	return text;
}

char *
proc_read_text(pid_t pid, pid_t tid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/%s", pid, tid, name);

	return read_proc_file(path);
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

void
thread_ids_sort(struct thread_ids *ids)
{
	size_t kept = 0;

	vec_sort(ids, compare_ids);
	vec_for_each (id, ids) {
		if (!kept || ids->items[kept - 1] != *id)
			ids->items[kept++] = *id;
	}
	ids->count = kept;
}

bool
thread_ids_contain(const struct thread_ids *ids, pid_t id)
{
	return ids->count && bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids);
}

static bool
list_ids(const char *path, struct thread_ids *ret)
{
	DIR *const directory = opendir(path);

	ret->count = 0;
	if (!directory)
		return fail_errno("cannot open '%s'", path);
	for (const struct dirent *entry; (entry = readdir(directory));) {
		uint64_t id;
		if (number_at(entry->d_name, 0, &id))
			vec_push(ret, (pid_t)id);
	}
	closedir(directory);
	thread_ids_sort(ret);
	return true;
}

bool
proc_list_processes(struct thread_ids *ret)
{
	return list_ids("/proc", ret);
}

bool
proc_list_threads(pid_t pid, struct thread_ids *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

	return list_ids(path, ret) || (failure_kind() == FAILURE_MISSING &&
				       fail_as(FAILURE_GONE, "no process has pid %d", pid));
}

pid_t
proc_newest_id(void)
{
	AUTO_FREE char *load = read_text_file("/proc/loadavg", MAX_TEXT_SIZE);
	uint64_t id;

	return load && number_at(load, 4, &id) ? (pid_t)id : 0;
}

bool
proc_thread_lives(pid_t pid, pid_t tid)
{
	struct proc_stat stat;

	return proc_read_stat(pid, tid, &stat) && !proc_stat_has_exited(&stat);
}

pid_t
proc_live_thread(pid_t pid)
{
	AUTO_FREE struct thread_ids threads = {0};

	if (proc_thread_lives(pid, pid))
		return pid;
	if (!proc_list_threads(pid, &threads))
		return 0;
	vec_for_each (tid, &threads) {
		if (proc_thread_lives(pid, *tid))
			return *tid;
	}
	return 0;
}

bool
proc_parse_stat(const char *text, struct proc_stat *ret)
{
	/* The thread's name may hold blanks and parentheses of its own. */
	const char *const name_end = strrchr(text, ')');
	struct text rest = text_of(name_end ? name_end + 1 : ""), word;
	uint64_t fields[STAT_START_BRK + 1] = {0};

	if (!take_word(&rest, &word))
		return false;

	const char state = *word.data;
	for (size_t i = STAT_STATE + 1; i < ARRAY_SIZE(fields); i++) {
		if (!take_word(&rest, &word))
			return false;
		take_prefix(&word, "-");
		if (!take_decimal(&word, &fields[i]))
			return false;
	}
	*ret = (struct proc_stat){
		.state = state,
		.parent = (pid_t)fields[STAT_PARENT],
		.flags = (uint32_t)fields[STAT_FLAGS],
		.start_time = fields[STAT_START_TIME],
		.user_ticks = fields[STAT_USER],
		.system_ticks = fields[STAT_SYSTEM],
		.children_ticks = fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM],
		.children_system_ticks = fields[STAT_CHILDREN_SYSTEM],
		.start_code = fields[STAT_START_CODE],
		.end_code = fields[STAT_END_CODE],
		.start_stack = fields[STAT_START_STACK],
		.start_brk = fields[STAT_START_BRK],
	};
	return true;
}

static bool
read_stat(const char *path, struct proc_stat *ret)
{
	AUTO_FREE char *text = read_proc_file(path);

	return text && (proc_parse_stat(text, ret) || fail("cannot understand '%s'", path));
}

bool
proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/stat", pid, tid);

	return read_stat(path, ret);
}

bool
proc_read_process_stat(pid_t pid, struct proc_stat *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/stat", pid);

	return read_stat(path, ret);
}

/*
 * Older kernels gave the workers' bits to threads that run a virtual CPU or load a module.  A
 * worker also blocks every signal that it can, which no C library lets a thread do.
 */
bool
proc_is_kernel_thread(pid_t tid, const struct proc_stat *stat)
{
	struct proc_signals signals;

	return stat->flags & PF_KTHREAD ||
	       (stat->flags & (PF_IO_WORKER | PF_USER_WORKER) && proc_read_signals(tid, &signals) &&
		~signals.blocked == (signal_bit(SIGKILL) | signal_bit(SIGSTOP)));
}

bool
proc_is_exiting(pid_t pid)
{
	const pid_t tid = proc_live_thread(pid);
	struct proc_stat stat;

	return !tid || !proc_read_stat(pid, tid, &stat) || stat.flags & PF_EXITING;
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
	*ret = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
	return true;
}

bool
proc_thread_times(pid_t pid, pid_t tid, struct thread_times *ret)
{
	AUTO_FREE char *text = proc_read_text(pid, tid, "schedstat");
	struct proc_stat stat;

	if (text && number_at(text, 0, &ret->running) && number_at(text, 1, &ret->queued) &&
	    number_at(text, 2, &ret->arrivals) && ret->running)
		return true;
	if (!proc_read_stat(pid, tid, &stat))
		return false;
	ret->running =
		(stat.user_ticks + stat.system_ticks) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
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

static bool
decimal_field(const char *status, const char *key, size_t index, uint64_t *ret)
{
	return number_at(find_field(status, key) ?: "", index, ret);
}

static bool
mask_field(const char *status, const char *key, uint64_t *ret)
{
	struct text value = text_of(find_field(status, key) ?: "");

	return take_hex(&value, ret);
}

bool
proc_read_switches(pid_t pid, pid_t tid, struct thread_switches *ret)
{
	AUTO_FREE char *status = proc_read_text(pid, tid, "status");

	return status && ((decimal_field(status, "voluntary_ctxt_switches", 0, &ret->voluntary) &&
			   decimal_field(status, "nonvoluntary_ctxt_switches", 0, &ret->forced)) ||
			  fail("'/proc/%d/status' does not count context switches", tid));
}

/* Linux does not say so, but a thread that has come to a CPU oftener than it left is there. */
bool
proc_is_on_cpu(pid_t pid, pid_t tid)
{
	struct thread_times times;
	struct thread_switches switches;

	return proc_thread_times(pid, tid, &times) && proc_read_switches(pid, tid, &switches) &&
	       times.arrivals > switches.voluntary + switches.forced;
}

bool
proc_read_signals(pid_t tid, struct proc_signals *ret)
{
	AUTO_FREE char *status = proc_read_text(tid, tid, "status");
	struct text queue = text_of(find_field(status, "SigQ") ?: "");
	uint64_t queued, limit;

	if (!status)
		return false;
	if (!mask_field(status, "SigPnd", &ret->pending) ||
	    !mask_field(status, "SigBlk", &ret->blocked) ||
	    !mask_field(status, "SigIgn", &ret->ignored) ||
	    !mask_field(status, "SigCgt", &ret->caught) ||
	    !decimal_field(status, "Uid", 0, &ret->real_user) ||
	    !decimal_field(status, "Uid", 2, &ret->saved_user) || !take_decimal(&queue, &queued) ||
	    !take_prefix(&queue, "/") || !take_decimal(&queue, &limit))
		return fail("cannot understand '/proc/%d/status'", tid);
	ret->queue_room = limit > queued ? limit - queued : 0;
	return true;
}

char *
proc_status_text(pid_t pid, const char *key)
{
	AUTO_FREE char *text = proc_read_text(pid, pid, "status");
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
