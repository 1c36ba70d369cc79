/*
 * Choosing the thread to sample.  Each is due a share of the bursts equal to its share of the
 * process's recent CPU time.  One that is on a CPU is preferred: it stops at once, and at a random
 * place, whereas one that is queueing is likely to stand just after a system call.
 */
#pragma once

#include "lib/proc/procfs.h"

/* Times are in nanoseconds. */
struct cpu_use {
	uint64_t total;
	double recent; /* the same, with older time fading */
};

struct thread {
	pid_t tid;
	struct cpu_use cpu;
	uint64_t last_active;
	double due; /* bursts */
};

struct threads {
	pid_t pid;
	VEC(struct thread) all; /* ascending */
	struct cpu_use cpu;     /* of the process, which counts the threads that have exited */
	uint64_t last_census, next_census;
	unsigned fruitless; /* searches in a row that found none on a CPU */
};

void threads_init(struct threads *threads, pid_t pid);
void threads_deinit(struct threads *threads);

/* A running or runnable thread, valid until the next call; NULL if it is better to try later. */
struct thread *threads_choose(struct threads *threads, bool *ret_on_cpu);

/* Records that the chosen thread had its turn, which counts for little if it gave no burst. */
void threads_charge(struct threads *threads, struct thread *chosen, bool gave_burst);
