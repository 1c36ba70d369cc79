/*
 * What a sample's addresses mean.  A process's mappings come from the first of these that exists:
 * the recording's own records, a saved maps file, the process that it seems to descend from, the
 * live process, the files and symbols that the samples name, and, for a fixed-address program, its
 * link-time addresses.
 */
#pragma once

#include "lib/perf/batch.h"
#include "lib/replay/identify.h"
#include "lib/replay/orphans.h"

/* Start from all zeros but for the identifier's first members and `named_ran`. */
struct locator {
	struct identifier identifier;
	bool named_ran; /* with no mapping to say so, take it that the named file is what ran */
	struct process_table processes;
	struct orphans orphans;
	struct perf_batch backlog; /* the records that came before the build was known */
	bool saw_mappings, saw_forks;
};

void locator_deinit(struct locator *locator);

/* Applies a record other than a sample.  This may look ahead, which ends the record's life. */
MUST_CHECK bool locator_apply(struct locator *locator, const struct perf_record *record,
			      struct lookahead *lookahead);

struct located_sample {
	struct perf_sample sample;
	struct sampled_process *process;
	bool is_unmapped; /* it may have run in the build, but nothing says so, or where */
};

/* Fills in the rest, given the sample and its process. */
MUST_CHECK bool locate_sample(struct locator *locator, struct located_sample *located);

/* The code address of the sample's ip. */
uint64_t locate_ip(struct locator *locator, const struct located_sample *located);

/* Adds what an ip's file and symbol tell, for text that has no mapping records. */
MUST_CHECK bool locator_guess(struct locator *locator, struct located_sample *located);
