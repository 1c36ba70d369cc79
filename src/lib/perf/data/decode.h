/* Takes the kernel's records apart. */
#pragma once

#include "lib/perf/batch.h"
#include "lib/perf/data/events.h"

static inline bool
decode_wants(uint32_t type)
{
	return type == RECORD_SAMPLE || type == RECORD_MMAP || type == RECORD_MMAP2 ||
	       type == RECORD_COMM || type == RECORD_FORK || type == RECORD_EXIT;
}

/* Adds to the batch what `perf script` would print of a record of such a type. */
MUST_CHECK bool decode_record(const struct raw_record *record, struct events *events,
			      struct perf_batch *batch);

/* Counts what a record of any type says was lost. */
void decode_losses(const struct raw_record *record, struct perf_losses *losses);

void decode_path(const char *path, struct perf_mapping *ret);
