/* The process whose code is replaced: its memory, and the objects that are mapped into it. */
#pragma once

#include "lib/proc/procfs.h"
#include "ocolos-swap/process/object.h"

/* Of all attempts to stop every thread, abandoned ones too.  Times are in nanoseconds. */
struct pause_totals {
	uint64_t longest, sum;
	unsigned attempts;
	size_t threads;
};

struct process {
	pid_t pid;
	pid_t live_tid; /* leads to its memory in /proc, should the main thread have exited */
	struct proc_stat stat;
	int memory; /* /proc/PID/mem: an exec or a reused pid cannot redirect it */
	int pagemap;
	struct maps maps;
	struct object *executable;   /* the program, also where the dynamic linker was run on it */
	struct object_list objects;  /* ascending */
	struct object_list departed; /* unloaded since we came */
	uint64_t timeout;            /* the limit of each wait, in nanoseconds */
	uint64_t longest_hold;       /* the longest stop of a single thread so far */
	struct pause_totals pauses;
	struct table spared; /* stop.c's */
};

/* Reads the process without touching it.  Give it to process_deinit() after a failure too. */
MUST_CHECK bool process_open(struct process *process, pid_t pid, uint64_t timeout);
void process_deinit(struct process *process);

/* Shuts out other swaps until we exit, and refuses a process that a debugger has. */
MUST_CHECK bool process_claim(struct process *process);

/* Fails with FAILURE_GONE if the process has exited or runs another program by now. */
MUST_CHECK bool process_check_alive(const struct process *process);

/* All or nothing. */
MUST_CHECK bool process_read(const struct process *process, uint64_t address, void *data,
			     size_t size);
MUST_CHECK bool process_write(const struct process *process, uint64_t address, const void *data,
			      size_t size);

/* Writes to read-only pages, which some kernels allow only by way of a thread that we trace. */
MUST_CHECK bool process_write_text(const struct process *process, pid_t traced, uint64_t address,
				   const void *data, size_t size);

enum page_state { PAGE_ABSENT, PAGE_OF_FILE, PAGE_PRIVATE };

/* An enum page_state for each page of a page-aligned range, to be freed; NULL on failure. */
uint8_t *process_page_states(const struct process *process, uint64_t start, uint64_t end);

/* Whether the program has no dynamic linker. */
bool process_is_static(const struct process *process);

/* The list of objects, in process_objects.c. */

/* Reads the mappings again.  Pointers to objects stay valid for as long as the process is open. */
MUST_CHECK bool objects_update(struct process *process);

/* The object whose code holds a run-time address, or NULL. */
struct object *object_containing(const struct process *process, uint64_t address);

/* Whether the object still lies where it did.  A library can be unloaded at any moment. */
bool object_is_mapped(const struct process *process, const struct object *object);
