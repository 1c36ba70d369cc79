/* A service: the processes that a selector matches now. */
#pragma once

#include "lib/proc/procfs.h"

/* One of pid, unit, cgroup and exe is set. */
struct selector {
	pid_t pid;          /* that process, or the one that this thread belongs to */
	bool children;      /* with its descendants, which stay when their parents exit */
	const char *unit;   /* a systemd unit */
	const char *cgroup; /* a directory of version 1 or 2, with those below it */
	const char *exe;    /* whatever runs this file, or one that it has replaced */
};

struct file_id {
	uint64_t device, inode;
};

struct service_process {
	pid_t pid, parent;
	uint64_t start_time;       /* with the pid, it is the process's identity */
	struct file_id executable; /* changes with an exec of another file; 0 if it is hidden */
	uint64_t start_stack;      /* changes with any exec, unless addresses are not randomised */
};

struct service {
	struct selector selector;
	char *name; /* for messages: "process 7", "unit nginx.service" */
	/* Ascending by pid.  No zombie or kernel thread is among them, and neither are we. */
	VEC(struct service_process) processes;
	/* The rest is private. */
	uint64_t began; /* the start time of the process that was named */
	char *unit, *exe_path;
	struct file_id exe_file;
	struct thread_ids listed;
};

/*
 * Finds the processes.  It fails if the pid, the directory or the file does not exist, but a unit,
 * a group or a file may have no process yet.  The selector's strings must outlive the service.
 */
MUST_CHECK bool service_init(struct service *service, const struct selector *selector);
void service_deinit(struct service *service);

/*
 * Finds them again, which takes 10 to 30 microseconds for each process of the group or, with
 * --children, --unit and --exe, of the machine.  A group or file that has gone may come back.
 */
MUST_CHECK bool service_update(struct service *service);

/* As of the last update or admission; NULL if it is no member.  Either invalidates the pointer. */
const struct service_process *service_find(const struct service *service, pid_t pid);

/* Looks at one process anew, without a whole update, and says whether it is a member. */
bool service_admit(struct service *service, pid_t pid);

/* Whether no process can ever match again.  Only a service chosen by pid ends. */
bool service_has_ended(const struct service *service);
