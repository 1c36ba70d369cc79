/* The processes of a recording, by pid and tid. */
#pragma once

#include "lib/replay/address_space.h"

enum { MOST_TASKS = LARGEST_PID };

struct sampled_process {
	int32_t pid; /* or a tid that no record has tied to a process */
	struct address_space space;
	enum {
		SPACE_UNTRIED,
		SPACE_MAPPED,  /* by records or maps */
		SPACE_GUESSED, /* from the samples, and open to more */
	} source;
	bool is_complete;                    /* it has no mappings but those that are known */
	uint64_t version;                    /* of the space */
	struct text_key build_path;          /* at which it mapped the build */
	VEC(struct address_range) anonymous; /* code that was mapped before the bias was known */

	/* Of an orphan. */
	const struct sampled_process *donor;
	uint64_t donor_version;
	struct address_range contested;

	uint64_t mark; /* the user's own; 0 whenever the process starts afresh */
};

/* All zeros is empty. */
struct process_table {
	struct table tasks;
	VEC(struct sampled_process *) all;
};

void process_table_deinit(struct process_table *table);

/* These add the process if it is new, and return NULL past MOST_TASKS. */
struct sampled_process *process_by_pid(struct process_table *table, int32_t pid);
struct sampled_process *process_by_pid_or_tid(struct process_table *table, int32_t id);

/* Applies a record of a fork, an exec or a thread's name. */
MUST_CHECK bool process_table_apply(struct process_table *table, const struct perf_record *record);

/* Forgets all that is known of the process. */
void sampled_process_clear(struct sampled_process *process);
