/* The text that `perf script` prints, read as a stream of records. */
#pragma once

#include <stdint.h>

#include "lib/base/input.h"

/* The kernel's PID_MAX_LIMIT.  A larger number is some other field. */
enum { LARGEST_PID = 4 << 20 };

struct branch {
	uint64_t from, to;
	char prediction; /* 'P' predicted, 'M' mispredicted, '-' unknown */
};

enum { NO_PID = -2 };

struct perf_sample {
	int32_t pid; /* or a tid, where the text has one number only; or NO_PID */
	bool has_ip;
	bool ip_from_call_chain; /* perf 6.1 prints such an ip as a file offset */
	uint64_t ip;
	struct text event, symbol, dso; /* empty if absent; the symbol lacks its +0x offset */
	bool has_symbol_offset;
	uint64_t symbol_offset;
	/* Taken branches, newest first: not-taken, wrong-path and empty entries are left out. */
	const struct branch *branches;
	size_t branch_count;
};

/* Executable mappings only. */
struct perf_mapping {
	int32_t pid;
	uint64_t start, length, offset;
	uint8_t build_id[20];
	size_t build_id_size; /* 0 if the record has none */
	struct text path;     /* without " (deleted)" */
	bool deleted;
};

struct perf_task {
	int32_t pid, tid, parent_pid; /* the parent in PERF_FORK only */
};

struct perf_record {
	enum {
		PERF_END,
		PERF_SAMPLE,
		PERF_MAPPING,
		PERF_FORK,
		PERF_EXEC,
		PERF_COMM,
		PERF_EXIT
	} kind;
	union {
		struct perf_sample sample;
		struct perf_mapping mapping;
		struct perf_task task;
	};
};

struct perf_reader;

/* The input must outlive the reader. */
struct perf_reader *perf_reader_create(struct input *input);
void perf_reader_destroy(struct perf_reader *reader);

/* The next record, valid until the next call; PERF_END at the end. */
MUST_CHECK bool perf_reader_next(struct perf_reader *reader, struct perf_record *ret);

/* Whether the next call may have to wait for input: the time for a filter to flush its output. */
bool perf_reader_may_wait(const struct perf_reader *reader);

/* How many lines were skipped as damaged, and the number of the first; final at PERF_END. */
uint64_t perf_reader_damaged(const struct perf_reader *reader, uint64_t *ret_first_line);

/* Writes `pid,ip,brstack` text, buffered. */
struct perf_writer;

struct perf_writer *perf_writer_create(int fd);
/* Discards what was not flushed. */
void perf_writer_destroy(struct perf_writer *writer);
MUST_CHECK bool perf_write_mapping(struct perf_writer *writer, const struct perf_mapping *mapping);
/* Tells readers to forget the mappings of `pid`. */
MUST_CHECK bool perf_write_exec(struct perf_writer *writer, int32_t pid, const char *name);
/*
 * The branches come newest first; with none, the line holds the pid and ip alone.  NO_PID is
 * written as -1.  A sample too deep for the line limit becomes several.
 */
MUST_CHECK bool perf_write_sample(struct perf_writer *writer, int32_t pid, uint64_t ip,
				  const struct branch *branches, size_t count);
MUST_CHECK bool perf_writer_flush(struct perf_writer *writer);
