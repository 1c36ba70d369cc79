/*
 * Puts the kernel's records in the order of their times, as `perf script` does.
 *
 * Perf copies out one CPU's buffer after another, and marks the end of each round.  No record is
 * older than the newest of two rounds before, so only two rounds need wait.  But a round may be
 * huge, and some writers mark none.  So records wait in sorted runs, which are merged; and runs
 * past a limit leave memory until their turn, to be read again from the input or a scratch file.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/perf/data/events.h"
#include "lib/perf/data/scratch.h"

enum {
	ORDER_WAITING_LIMIT = 16 << 20, /* bytes of runs that wait in memory */
	ORDER_MERGING_LIMIT =
		256 << 20, /* with those that overlap in time: about two for each CPU */
};

struct order {
	const struct events *events;
	struct input *input;
	struct scratch scratch;

	struct buffer open;   /* the records of the next run */
	uint64_t open_offset; /* in the input, if they lie together there */
	VEC(struct run *) heap;
	struct run *spent; /* it holds the record last taken */
	uint64_t run_count;
	size_t bytes_held;
	uint64_t newest, newest_of_last_round, released;
};

/* The offsets given to order_add() are in `input`, and count only if that is seekable. */
void order_init(struct order *order, const struct events *events, struct input *input);
void order_deinit(struct order *order);

/* Each of these may release records.  Take them all before the next call. */
MUST_CHECK bool order_add(struct order *order, const struct raw_record *record, uint64_t offset);
MUST_CHECK bool order_end_round(struct order *order);
MUST_CHECK bool order_end(struct order *order);

/* Whether there is a record to take. */
bool order_has_next(const struct order *order);
/* The record is valid until the next call.  It is of a type that decode_record() has a use for. */
MUST_CHECK bool order_take(struct order *order, struct raw_record *ret);
