/*
 * A bounds-checked reader of little-endian bytes.  A read past the end yields zero and marks the
 * cursor bad for good, so a parser may read a whole record and check once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Bytes that someone else owns. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline bool
bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

struct cursor {
	struct bytes bytes;
	size_t offset; /* once bad: where the bad value began */
	bool bad;
};

static inline struct cursor
cursor_over(struct bytes bytes)
{
	return (struct cursor){.bytes = bytes};
}

static inline size_t
cursor_left(const struct cursor *cursor)
{
	return cursor->bad ? 0 : cursor->bytes.size - cursor->offset;
}

/* The next `size` bytes; none if there are not that many. */
static inline struct bytes
cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (size > cursor_left(cursor))
		cursor->bad = true;
	if (cursor->bad || !cursor->bytes.data)
		return (struct bytes){0};
	const struct bytes taken = {cursor->bytes.data + cursor->offset, size};
	cursor->offset += size;
	return taken;
}

static inline void
cursor_seek(struct cursor *cursor, uint64_t offset)
{
	if (offset > cursor->bytes.size)
		cursor->bad = true;
	if (!cursor->bad)
		cursor->offset = offset;
}

/* An unsigned number of up to 8 bytes. */
static inline uint64_t
cursor_uint(struct cursor *cursor, size_t size)
{
	const struct bytes bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (bytes.data)
		memcpy(&value, bytes.data, size);
	return value;
}

static inline uint8_t
cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t
cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t
cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t
cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

/* LEB128.  Assemblers pad with extra bytes, so any length is read; bits past 64 are dropped. */
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);

/* A string that ends in a zero byte; "" if it does not. */
const char *cursor_string(struct cursor *cursor);
