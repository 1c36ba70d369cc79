/* How the parser of each format hands its records to the reader: some hundreds at a time. */
#pragma once

#include "lib/base/vec.h"
#include "lib/perf/record.h"

/* Records, and in the same order their branches and text.  All zeros is empty. */
struct perf_batch {
	VEC(struct perf_record) records;
	VEC(struct branch) branches;
	VEC(char) text;
	struct perf_losses losses; /* since the start of the input */
};

/* The first member of each parser.  It may run in a thread of its own. */
struct perf_source {
	/*
	 * Adds the next records to an empty batch, in the order in which they happened, and sets
	 * its losses.  A batch of about 128 KB stays in the cache; one that has records must not
	 * wait for input to get more.
	 */
	bool (*fill)(struct perf_source *source, struct perf_batch *batch, bool *ret_last);
	void (*destroy)(struct perf_source *source);
};

void perf_batch_deinit(struct perf_batch *batch);
void perf_batch_clear(struct perf_batch *batch);

/* Room for the next sample's branches. */
static inline struct branch *
perf_batch_reserve(struct perf_batch *batch, size_t count)
{
	vec_reserve(&batch->branches, count);
	return batch->branches.items + batch->branches.count;
}

/* Adds a sample whose branches are the first `depth` in that room, and copies its text. */
void perf_batch_add_sample(struct perf_batch *batch, const struct perf_sample *sample,
			   size_t depth);
/* Adds any other record, and copies its path. */
void perf_batch_add(struct perf_batch *batch, const struct perf_record *record);

/* Once the arrays have stopped growing, makes the records point into them. */
void perf_batch_seal(struct perf_batch *batch);
