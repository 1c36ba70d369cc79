/* Writes `pid,ip,brstack` text, buffered. */
#pragma once

#include "lib/base/diag.h"
#include "lib/perf/record.h"

struct perf_writer;

struct perf_writer *perf_writer_create(int fd);
/* Discards what was not flushed. */
void perf_writer_destroy(struct perf_writer *writer);
MUST_CHECK bool perf_write_mapping(struct perf_writer *writer, const struct perf_mapping *mapping);
/* Tells readers to forget the mappings of `pid`. */
MUST_CHECK bool perf_write_exec(struct perf_writer *writer, int32_t pid, const char *name);
/* The child starts with its parent's mappings. */
MUST_CHECK bool perf_write_fork(struct perf_writer *writer, int32_t pid, int32_t parent);
MUST_CHECK bool perf_write_exit(struct perf_writer *writer, int32_t pid);
/*
 * The branches come newest first; with none, the line holds the pid and ip alone.  NO_PID is
 * written as -1.  A sample too deep for the line limit becomes several.
 */
MUST_CHECK bool perf_write_sample(struct perf_writer *writer, int32_t pid, uint64_t ip,
				  const struct branch *branches, size_t count);
MUST_CHECK bool perf_writer_flush(struct perf_writer *writer);
