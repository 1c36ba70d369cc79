#include "lib/base/cursor.h"

static uint64_t
read_leb(struct cursor *cursor, bool is_signed)
{
	const size_t start = cursor->offset;
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	if (cursor->bad) {
		cursor->offset = start;
		return 0;
	}
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return value;
}

uint64_t
cursor_uleb(struct cursor *cursor)
{
	return read_leb(cursor, false);
}

int64_t
cursor_sleb(struct cursor *cursor)
{
	return (int64_t)read_leb(cursor, true);
}

const char *
cursor_string(struct cursor *cursor)
{
	const size_t left = cursor_left(cursor);
	const size_t length =
		left ? strnlen((const char *)cursor->bytes.data + cursor->offset, left) : 0;
	const struct bytes text = cursor_bytes(cursor, length + 1);

	return text.data ? (const char *)text.data : "";
}
