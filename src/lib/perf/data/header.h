/* What a recording says of itself: round the data in a file, and in records in a pipe. */
#pragma once

#include "lib/base/input.h"
#include "lib/perf/batch.h"
#include "lib/perf/data/events.h"

enum { LARGEST_SECTION = 16 << 20 };

struct file_section {
	uint64_t offset, size;
};

/* Both of these add events to `events`, and build-ids to `batch`. */

/* Reads a seekable file's header, checks that the file is whole, and says where its records are. */
MUST_CHECK bool header_read_file(struct input *input, struct events *events,
				 struct perf_batch *batch, struct file_section *ret_data);

/* Takes what there is to learn from one of perf's own records. */
MUST_CHECK bool header_take_record(const struct raw_record *record, struct events *events,
				   struct perf_batch *batch);
