/* A reader whose records can be looked at before their turn. */
#pragma once

#include "lib/base/vec.h"
#include "lib/perf/reader.h"

enum { LOOKAHEAD_BYTES = 16 << 20 };

/* Start from all zeros but for the reader, which it owns. */
struct lookahead {
	struct perf_reader *reader;
	VEC(struct held_record *) held; /* those before `next` have had their turn */
	size_t next, bytes;
};

void lookahead_deinit(struct lookahead *lookahead);

/* As perf_reader_next() and perf_reader_may_wait(). */
MUST_CHECK bool lookahead_next(struct lookahead *lookahead, struct perf_record *ret);
bool lookahead_may_wait(const struct lookahead *lookahead);

/*
 * The record that comes `distance` after the next one; PERF_END past the end, and past
 * LOOKAHEAD_BYTES.  Ask for them in order.  This ends the life of what lookahead_next() gave.
 */
MUST_CHECK bool lookahead_peek(struct lookahead *lookahead, size_t distance,
			       struct perf_record *ret);
