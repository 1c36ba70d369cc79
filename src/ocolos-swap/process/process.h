/* The process whose code is replaced. */
#pragma once

#include "lib/proc.h"
#include "lib/program.h"

#define MILLISECOND UINT64_C(1000000)

struct module;

struct target {
	pid_t pid;
	pid_t live_tid; /* leads to its memory in /proc, should the main thread have exited */
	struct proc_stat stat;
	int memory; /* /proc/PID/mem: an exec or a reused pid cannot redirect it */
	int pagemap;
	struct program program;
	uint64_t bias; /* run-time less link-time address */
	struct maps maps;
	VEC(struct module *) modules; /* ascending; see module.h */
	uint64_t timeout;             /* the limit of each wait, in nanoseconds */
	uint64_t longest_hold;        /* the longest stop of a single thread so far */
};

/* Reads the process without touching it.  Give it to target_deinit() after a failure too. */
MUST_CHECK bool target_open(struct target *target, pid_t pid, uint64_t timeout);
void target_deinit(struct target *target);

/* Shuts out other swaps until we exit, and refuses a process that a debugger has. */
MUST_CHECK bool target_claim(struct target *target);

/* Fails if the process has exited or runs another program by now. */
MUST_CHECK bool target_check_alive(const struct target *target);

/* All or nothing.  Writing ignores the protection of the pages. */
MUST_CHECK bool target_read(const struct target *target, uint64_t address, void *data, size_t size);
MUST_CHECK bool target_write(const struct target *target, uint64_t address, const void *data,
			     size_t size);

enum page_state { PAGE_ABSENT, PAGE_OF_FILE, PAGE_PRIVATE };

/* An enum page_state for each page of a page-aligned range, to be freed; NULL on failure. */
uint8_t *target_page_states(const struct target *target, uint64_t start, uint64_t end);

/* Whether the program has no dynamic linker. */
bool target_is_static(const struct target *target);

/* The run-time address of a symbol of the executable, or 0. */
uint64_t target_symbol(const struct target *target, const char *name);
