/*
 * An orphan is a task with samples but no record of where it came from: a child in text printed
 * without --show-task-events, or a thread whose tid stands in for the pid.  It borrows the mappings
 * of the process that has the build at its addresses, unless another program has them too.
 */
#pragma once

#include "lib/replay/process_table.h"

/* All zeros is empty. */
struct orphans {
	struct table donors;           /* the latest to map the build, by stretch of addresses */
	VEC(struct other_file) others; /* the mappings of all other files */
	bool has_too_many_others;
};

void orphans_deinit(struct orphans *orphans);

/* These take note of a mapping record. */
void orphans_see_variant(struct orphans *orphans, const struct sampled_process *process,
			 const struct perf_mapping *mapping);
void orphans_see_other_file(struct orphans *orphans, const struct perf_mapping *mapping);

/* Lends a process that is not complete what the sample shows it to have. */
MUST_CHECK bool orphans_adopt(struct orphans *orphans, struct variants *variants,
			      struct sampled_process *process, const struct perf_sample *sample);

/* Whether another file was mapped anywhere in the range; the process then remembers where. */
bool orphans_contest(const struct orphans *orphans, struct sampled_process *process,
		     struct address_range range);

/* Whether the sample has an address that the process may have either program at. */
bool sample_is_contested(const struct sampled_process *process, const struct perf_sample *sample);
