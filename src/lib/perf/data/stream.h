/* Cuts a recording's bytes into records, and unpacks those of `perf record -z`. */
#pragma once

#include <zstd.h>

#include "lib/base/input.h"
#include "lib/perf/data/format.h"

/* In place of an offset, for bytes that cannot be read from the input again. */
#define NOT_STORED UINT64_MAX

struct stream {
	struct input *input;
	struct cursor stored; /* over what the input has at hand */
	uint64_t offset;      /* in the input, of the cursor's bytes */
	uint64_t start, end;  /* of the records that are still to come */

	/* The compressed records are pieces of one zstd frame, cut anywhere. */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer packed;
	bool unpacking;
	uint8_t *window;
	struct cursor unpacked; /* over the window */
};

/* Nothing of the input has been consumed.  The records lie from `start` to `end`, or to its end. */
void stream_init(struct stream *stream, struct input *input, uint64_t start, uint64_t end);
void stream_deinit(struct stream *stream);

/* The next record, valid until the next call, and its offset.  One of no bytes is the end. */
MUST_CHECK bool stream_next(struct stream *stream, struct raw_record *ret, uint64_t *ret_offset);
