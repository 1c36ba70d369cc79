/* The records of a perf recording, be it perf.data or text: its first bytes tell which. */
#pragma once

#include "lib/base/input.h"
#include "lib/perf/record.h"

struct perf_reader;

/* The input must outlive the reader. */
struct perf_reader *perf_reader_create(struct input *input);
void perf_reader_destroy(struct perf_reader *reader);

/* The next record, valid until the next call; PERF_END at the end. */
MUST_CHECK bool perf_reader_next(struct perf_reader *reader, struct perf_record *ret);

/* Whether the next call may have to wait for input: the time for a filter to flush its output. */
bool perf_reader_may_wait(const struct perf_reader *reader);

/* Final at PERF_END. */
struct perf_losses perf_reader_losses(const struct perf_reader *reader);

/* Hands each record of a whole file to `take`. */
MUST_CHECK bool perf_read_file(const char *path,
			       void (*take)(void *context, const struct perf_record *record),
			       void *context);
