/* What a perf recording holds, whether it is perf.data or the text that `perf script` prints. */
#pragma once

#include "lib/base/input.h"

/* The kernel's PID_MAX_LIMIT.  A larger number is some other field. */
enum { LARGEST_PID = 4 << 20 };

#define KERNEL_START UINT64_C(0xffff800000000000)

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

static inline bool
perf_record_has_path(const struct perf_record *record)
{
	return record->kind == PERF_MAPPING || record->kind == PERF_BUILD_ID;
}

static inline bool
perf_mapping_is_anonymous(const struct perf_mapping *mapping)
{
	const struct text path = mapping->path;

	return !path.length || text_starts_with(path, "//anon") ||
	       text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "[anon");
}

/* True if it has none.  perf keeps at most 20 bytes of an id, and pads a shorter one with zeros. */
static inline bool
perf_build_id_agrees(const struct perf_mapping *mapping, struct bytes id)
{
	for (size_t i = 0; i < mapping->build_id_size; i++)
		if (mapping->build_id[i] != (i < id.size ? id.data[i] : 0))
			return false;
	return true;
}

/* What a recording lacks. */
struct perf_losses {
	uint64_t damaged_lines, first_damaged_line; /* of text, which were skipped */
	uint64_t lost_records;                      /* as PERF_RECORD_LOST counts them */
	uint64_t lost_samples;                      /* as PERF_RECORD_LOST_SAMPLES does */
};
