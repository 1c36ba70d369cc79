/* The process whose code is replaced. */
#pragma once

#include "lib/bolt/program.h"
#include "lib/proc/procfs.h"

struct object;

struct process {
	pid_t pid;
	pid_t live_tid; /* leads to its memory in /proc, should the main thread have exited */
	struct proc_stat stat;
	int memory; /* /proc/PID/mem: an exec or a reused pid cannot redirect it */
	int pagemap;
	struct program program;
	uint64_t bias; /* run-time less link-time address */
	struct maps maps;
	VEC(struct object *) objects; /* ascending; see object.h */
	uint64_t timeout;             /* the limit of each wait, in nanoseconds */
	uint64_t longest_hold;        /* the longest stop of a single thread so far */
};

/* Reads the process without touching it.  Give it to process_deinit() after a failure too. */
MUST_CHECK bool process_open(struct process *process, pid_t pid, uint64_t timeout);
void process_deinit(struct process *process);

/* Shuts out other swaps until we exit, and refuses a process that a debugger has. */
MUST_CHECK bool process_claim(struct process *process);

/* Fails if the process has exited or runs another program by now. */
MUST_CHECK bool process_check_alive(const struct process *process);

/* All or nothing.  Writing ignores the protection of the pages. */
MUST_CHECK bool process_read(const struct process *process, uint64_t address, void *data,
			     size_t size);
MUST_CHECK bool process_write(const struct process *process, uint64_t address, const void *data,
			      size_t size);

enum page_state { PAGE_ABSENT, PAGE_OF_FILE, PAGE_PRIVATE };

/* An enum page_state for each page of a page-aligned range, to be freed; NULL on failure. */
uint8_t *process_page_states(const struct process *process, uint64_t start, uint64_t end);

/* Whether the program has no dynamic linker. */
bool process_is_static(const struct process *process);

/* The run-time address of a symbol of the executable, or 0. */
uint64_t process_symbol(const struct process *process, const char *name);
