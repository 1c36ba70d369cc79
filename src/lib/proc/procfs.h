/*
 * What /proc says about another process.  Any thread's id will do where a pid is asked for.  One
 * that is not there is a FAILURE_GONE.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/vec.h"

/* A file of /proc/PID/task/TID, to be freed; NULL on failure. */
char *proc_read_text(pid_t pid, pid_t tid, const char *name);

struct thread_ids {
	pid_t *items;
	size_t count, capacity;
};

/* Ascending, with each id once. */
void thread_ids_sort(struct thread_ids *ids);
/* The list must be sorted. */
bool thread_ids_contain(const struct thread_ids *ids, pid_t id);

/* Replaces the list with the process's threads, ascending.  Release it with vec_deinit(). */
MUST_CHECK bool proc_list_threads(pid_t pid, struct thread_ids *ret);
/* The same with all processes. */
MUST_CHECK bool proc_list_processes(struct thread_ids *ret);

/* The id last given to a process or thread, or 0.  Ids ascend until they wrap round. */
pid_t proc_newest_id(void);

bool proc_thread_lives(pid_t pid, pid_t tid);

/*
 * A thread that has not exited, or 0 if the process has.  Once the main thread is gone, only such
 * a thread's id leads to the process's memory, mappings and executable.
 */
pid_t proc_live_thread(pid_t pid);

/* Times are in clock ticks. */
struct proc_stat {
	char state; /* R running or runnable, S, D, T, t, Z, X: see proc(5) */
	pid_t parent;
	uint32_t flags;      /* their meaning varies with the kernel */
	uint64_t start_time; /* since boot; it tells apart two users of one pid */
	uint64_t user_ticks, system_ticks;
	uint64_t children_ticks; /* user and system time of those that the process has waited for */
	uint64_t children_system_ticks; /* the system part of that */
	/* As the last exec set them.  They take permission to trace, and a live thread. */
	uint64_t start_code, end_code, start_stack, start_brk;
};

/* Records no failure. */
MUST_CHECK bool proc_parse_stat(const char *text, struct proc_stat *ret);
/* Of one thread.  For the main thread, give the pid twice. */
MUST_CHECK bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *ret);
/* The same for the main thread, but with the times of all threads, dead ones too. */
MUST_CHECK bool proc_read_process_stat(pid_t pid, struct proc_stat *ret);

static inline bool
proc_stat_has_exited(const struct proc_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

/* Whether it never runs user code: the kernel's own, or a worker of io_uring or vhost. */
bool proc_is_kernel_thread(pid_t tid, const struct proc_stat *stat);

/* Whether it has exited or is on its way, when its memory and files go before it is a zombie. */
bool proc_is_exiting(pid_t pid);

/* Whether the process that started at `start_time` still has a live thread. */
bool proc_is_alive(pid_t pid, uint64_t start_time);

/* Nanoseconds of CPU that the whole process has used.  This needs the pid itself. */
MUST_CHECK bool proc_cpu_time(pid_t pid, uint64_t *ret);

/* Times are in nanoseconds. */
struct thread_times {
	uint64_t running;
	/* These two are 0 if the kernel keeps no scheduler statistics. */
	uint64_t queued;   /* waiting for a CPU */
	uint64_t arrivals; /* how often it was given one */
};

MUST_CHECK bool proc_thread_times(pid_t pid, pid_t tid, struct thread_times *ret);

/* How often a thread has left a CPU.  While neither grows, a thread that sleeps has not stirred. */
struct thread_switches {
	uint64_t voluntary, forced;
};

MUST_CHECK bool proc_read_switches(pid_t pid, pid_t tid, struct thread_switches *ret);

/* Always false if the kernel keeps no scheduler statistics. */
bool proc_is_on_cpu(pid_t pid, pid_t tid);

/* What a thread does with signals, and who may send them. */
struct proc_signals {
	uint64_t pending, blocked, ignored, caught; /* sets of signal_bit() */
	uint64_t queue_room;
	uint64_t real_user, saved_user;
};

static inline uint64_t
signal_bit(int number)
{
	return UINT64_C(1) << (number - 1);
}

MUST_CHECK bool proc_read_signals(pid_t tid, struct proc_signals *ret);

/* The value of a line of /proc/PID/status, such as "Seccomp".  Free it.  NULL on failure. */
char *proc_status_text(pid_t pid, const char *key);
/* The decimal number at `index`, from 0, in such a value: "Uid" and 1 is the effective user. */
MUST_CHECK bool proc_status_number(pid_t pid, const char *key, size_t index, uint64_t *ret);
