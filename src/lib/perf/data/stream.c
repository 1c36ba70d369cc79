#include "lib/perf/data/stream.h"

#include <inttypes.h>
#include <sys/param.h>

#include "lib/base/alloc.h"

enum { WINDOW_SIZE = 2 * (LARGEST_RECORD + 1) };

void
stream_init(struct stream *stream, struct input *input, uint64_t start, uint64_t end)
{
	*stream = (struct stream){.input = input, .start = start, .end = end};
}

void
stream_deinit(struct stream *stream)
{
	ZSTD_freeDStream(stream->zstd);
	free(stream->window);
}

static uint64_t
position(const struct stream *stream)
{
	return stream->offset + stream->stored.offset;
}

static bool
damaged(const struct stream *stream, const char *how)
{
	return fail("%s: the recording is damaged near byte %" PRIu64
		    " (%s); copy or record it again",
		    input_name(stream->input), position(stream), how);
}

/* Whether more bytes could make a record of what is left. */
static bool
check_rest(const struct stream *stream, struct cursor rest)
{
	cursor_bytes(&rest, RECORD_HEADER_SIZE - sizeof(uint16_t));
	return cursor_u16(&rest) >= RECORD_HEADER_SIZE || rest.bad ||
	       damaged(stream, "a record has no size");
}

static void
skip_to_start(struct stream *stream)
{
	if (stream->start > position(stream))
		cursor_bytes(&stream->stored,
			     MIN(stream->start - position(stream), cursor_left(&stream->stored)));
}

static bool
read_more(struct stream *stream, bool *ret_ended)
{
	const size_t left = cursor_left(&stream->stored);
	struct bytes bytes;

	if (!check_rest(stream, stream->stored))
		return false;
	input_consume(stream->input, stream->stored.offset);
	stream->offset = position(stream);
	if (!input_peek_bytes(stream->input, left + 1, &bytes))
		return false;
	bytes.size = MIN(bytes.size, stream->end - stream->offset);
	stream->stored = cursor_over(bytes);
	*ret_ended = bytes.size == left;
	if (*ret_ended && (left || stream->offset < stream->start))
		return fail("%s: the recording is truncated in the record at byte %" PRIu64
			    "; copy it again, or end `perf record` with SIGINT or SIGTERM",
			    input_name(stream->input), stream->offset);
	skip_to_start(stream);
	return true;
}

static bool
unpack_more(struct stream *stream)
{
	ZSTD_outBuffer out = {stream->window, WINDOW_SIZE, cursor_left(&stream->unpacked)};

	if (!check_rest(stream, stream->unpacked))
		return false;
	memmove(stream->window, stream->window + stream->unpacked.offset, out.pos);

	const size_t status = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);
	stream->unpacked = cursor_over((struct bytes){stream->window, out.pos});
	stream->unpacking = stream->packed.pos < stream->packed.size || out.pos == out.size;
	return !ZSTD_isError(status) || damaged(stream, ZSTD_getErrorName(status));
}

static bool
start_unpacking(struct stream *stream, const struct raw_record *record)
{
	struct cursor body = record_body(record);
	const uint64_t size =
		record->type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
	const struct bytes packed = cursor_bytes(&body, size);

	if (!stream->zstd) {
		stream->window = xmalloc(WINDOW_SIZE);
		stream->zstd = ZSTD_createDStream();
		if (!stream->zstd)
			out_of_memory();
	}
	stream->packed = (ZSTD_inBuffer){packed.data, packed.size};
	stream->unpacking = packed.size > 0;
	return !body.bad || damaged(stream, "a compressed record has the wrong size");
}

/* The formats of tracepoints follow their record, and are no part of its size. */
static void
skip_tracing_data(struct stream *stream, const struct raw_record *record)
{
	struct cursor body = record_body(record);
	const uint64_t size = cursor_u32(&body);

	stream->start = position(stream) + roundup(size, sizeof(uint64_t));
	skip_to_start(stream);
}

/* Perf does not flush its compressor as it exits, so half an unpacked record is no damage. */
bool
stream_next(struct stream *stream, struct raw_record *ret, uint64_t *ret_offset)
{
	bool sound = true, ended = false;

	while (sound && !ended) {
		if (take_raw_record(&stream->unpacked, ret)) {
			*ret_offset = NOT_STORED;
			return true;
		}
		if (stream->unpacking) {
			sound = unpack_more(stream);
			continue;
		}
		if (!take_raw_record(&stream->stored, ret)) {
			sound = read_more(stream, &ended);
			continue;
		}
		*ret_offset = position(stream) - ret->whole.size;
		if (ret->type == RECORD_COMPRESSED || ret->type == RECORD_COMPRESSED2)
			sound = start_unpacking(stream, ret);
		else if (ret->type == RECORD_HEADER_TRACING_DATA)
			skip_tracing_data(stream, ret);
		else
			return true;
	}
	*ret = (struct raw_record){0};
	return sound;
}
