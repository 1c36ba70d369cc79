/* What /proc says about another process.  Any thread's id will do where a pid is asked for. */
#pragma once

#include <sys/types.h>

#include "lib/base/buffer.h"
#include "lib/proc/maps.h"

struct thread_ids {
	pid_t *items;
	size_t count, capacity;
};

/* Replaces the list with the process's threads, ascending.  Release it with vec_deinit(). */
MUST_CHECK bool proc_list_threads(pid_t pid, struct thread_ids *ret);

/*
 * A thread that has not exited, or 0 if the process has.  Once the main thread is gone, only such
 * a thread's id leads to the process's memory, mappings and executable.
 */
pid_t proc_live_thread(pid_t pid);

struct proc_stat {
	char state;          /* R running or runnable, S, D, T, t, Z, X: see proc(5) */
	uint64_t start_time; /* clock ticks since boot; it tells apart two users of one pid */
	uint64_t cpu_ticks;  /* user and system time, in clock ticks */
	uint64_t start_brk;  /* where the heap begins; 0 without permission to trace */
};

/* Of one thread.  For the main thread, give the pid twice. */
MUST_CHECK bool proc_read_stat(pid_t pid, pid_t tid, struct proc_stat *ret);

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

enum thread_activity { THREAD_NOT_RUNNING, THREAD_RUNNABLE, THREAD_ON_CPU };

/* Without scheduler statistics, a thread that is on a CPU counts as merely runnable. */
enum thread_activity proc_thread_activity(pid_t pid, pid_t tid);

/* The value of a line of /proc/PID/status, such as "Seccomp".  Free it.  NULL on failure. */
char *proc_status_text(pid_t pid, const char *key);
/* The decimal number at `index`, from 0, in such a value: "Uid" and 1 is the effective user. */
MUST_CHECK bool proc_status_number(pid_t pid, const char *key, size_t index, uint64_t *ret);

/* The executable's path as the maps give it, without " (deleted)".  Free it.  NULL on failure. */
char *proc_executable_path(pid_t pid);

/*
 * These open for reading the very file that the process has mapped, though another may have
 * taken its name or it may lie in another mount namespace.  They return -1 on failure.  Only
 * root can open a deleted file other than the executable.
 */
int proc_open_executable(pid_t pid);
int proc_open_mapped_file(pid_t pid, const struct mapping *mapping);

/*
 * Fails, with the reason, unless this is a live x86-64 process that we may trace and that has no
 * tracer at the moment.  It does not touch the process.  Only a tracer leaves errno at EBUSY.
 */
MUST_CHECK bool proc_check_traceable(pid_t pid);

/* The pid of the thread's tracer, or 0. */
pid_t proc_tracer(pid_t tid);

/* Records why ptrace(2) refused a thread of the process with EPERM, and yields false. */
bool proc_explain_refusal(pid_t pid, pid_t tid);
