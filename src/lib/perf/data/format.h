/*
 * The numbers of perf.data, from the kernel's perf.data-file-format.txt and perf_event.h.  They
 * stand here because a recording may come from a newer kernel than this host's headers describe.
 */
#pragma once

#include "lib/base/cursor.h"

/* The cure for a recording that only perf can read. */
#define PERF_SCRIPT_COMMAND "`perf script -F pid,ip,brstack --show-mmap-events --show-task-events`"

enum {
	PIPE_HEADER_SIZE = 16,
	FILE_HEADER_SIZE = 104,
	RECORD_HEADER_SIZE = 8,
	LARGEST_RECORD = UINT16_MAX,
	BRANCH_ENTRY_SIZE = 24,
};

enum record_type {
	/* The kernel's. */
	RECORD_MMAP = 1,
	RECORD_LOST = 2,
	RECORD_COMM = 3,
	RECORD_EXIT = 4,
	RECORD_FORK = 7,
	RECORD_SAMPLE = 9,
	RECORD_MMAP2 = 10,
	RECORD_LOST_SAMPLES = 13,
	/* Perf's own, which have no time. */
	RECORD_FIRST_OF_PERF = 64,
	RECORD_HEADER_ATTR = 64,
	RECORD_HEADER_TRACING_DATA = 66,
	RECORD_HEADER_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE_INFO = 70,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_HEADER_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum {
	MISC_CPUMODE_MASK = 7,
	MISC_USER = 2,
	MISC_GUEST_KERNEL = 4,
	MISC_GUEST_USER = 5,
	MISC_MMAP_DATA = 1 << 13,
	MISC_COMM_EXEC = 1 << 13,
	MISC_MMAP_BUILD_ID = 1 << 14,
	MISC_BUILD_ID_SIZE = 1 << 15,
};

/* An attribute's sample_type. */
enum {
	SAMPLE_IP = 1 << 0,
	SAMPLE_TID = 1 << 1,
	SAMPLE_TIME = 1 << 2,
	SAMPLE_ADDR = 1 << 3,
	SAMPLE_READ = 1 << 4,
	SAMPLE_CALLCHAIN = 1 << 5,
	SAMPLE_ID = 1 << 6,
	SAMPLE_CPU = 1 << 7,
	SAMPLE_PERIOD = 1 << 8,
	SAMPLE_STREAM_ID = 1 << 9,
	SAMPLE_RAW = 1 << 10,
	SAMPLE_BRANCH_STACK = 1 << 11,
	SAMPLE_IDENTIFIER = 1 << 16,
};

/* Its read_format. */
enum {
	READ_TIME_ENABLED = 1 << 0,
	READ_TIME_RUNNING = 1 << 1,
	READ_ID = 1 << 2,
	READ_GROUP = 1 << 3,
	READ_LOST = 1 << 4,
};

/* Its branch_sample_type. */
enum { BRANCH_CALL_STACK = 1 << 11, BRANCH_HW_INDEX = 1 << 17 };

enum { FEATURE_BUILD_ID = 2, FEATURE_EVENT_DESC = 12, FEATURE_DIR_FORMAT = 24 };

struct raw_record {
	uint32_t type;
	uint16_t misc;
	struct bytes whole; /* with the header */
};

/* Consumes a record; false, with the cursor as it was, unless all of one is there. */
static inline bool
take_raw_record(struct cursor *cursor, struct raw_record *ret)
{
	struct cursor header = *cursor;

	ret->type = cursor_u32(&header);
	ret->misc = cursor_u16(&header);

	const uint16_t size = cursor_u16(&header);
	if (size < RECORD_HEADER_SIZE || size > cursor_left(cursor))
		return false;
	ret->whole = cursor_bytes(cursor, size);
	return true;
}

static inline struct cursor
record_body(const struct raw_record *record)
{
	return (struct cursor){.bytes = record->whole, .offset = RECORD_HEADER_SIZE};
}

/* Each bit of `fields` stands for a word of 8 bytes. */
static inline size_t
size_of_fields(uint64_t fields)
{
	size_t size = 0;

	for (; fields; fields &= fields - 1)
		size += sizeof(uint64_t);
	return size;
}
