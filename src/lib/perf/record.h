/* What a perf recording holds, whether it is perf.data or the text that `perf script` prints. */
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

/* Which file it was to the kernel that recorded.  All zeros if the record does not say. */
struct perf_inode {
	uint32_t major, minor;
	uint64_t number, generation;
};

/* Executable mappings only. */
struct perf_mapping {
	int32_t pid;
	uint64_t start, length, offset;
	uint8_t build_id[20];
	size_t build_id_size; /* 0 if the record has none */
	struct perf_inode inode;
	struct text path; /* without " (deleted)" */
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
		PERF_BUILD_ID, /* a mapping's path and build-id alone, from perf.data's own list */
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

/* What a recording lacks. */
struct perf_losses {
	uint64_t damaged_lines, first_damaged_line; /* of text, which were skipped */
	uint64_t lost_records;                      /* as PERF_RECORD_LOST counts them */
	uint64_t lost_samples;                      /* as PERF_RECORD_LOST_SAMPLES does */
};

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
