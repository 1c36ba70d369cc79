/* Growable bytes, for writing binary formats.  All zeros is empty. */
#pragma once

#include "lib/base/cursor.h"

struct buffer {
	uint8_t *data;
	size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);

/* Appends `size` zeros and returns them; they stay in place until the next append. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_put(struct buffer *buffer, const void *data, size_t size);
/* The low `size` bytes of `value`, little-endian. */
void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t size);
/* With its terminating zero. */
void buffer_put_string(struct buffer *buffer, const char *text);
/* Pads with zeros to a multiple of `alignment`. */
void buffer_align(struct buffer *buffer, size_t alignment);

static inline struct bytes
buffer_bytes(const struct buffer *buffer)
{
	return (struct bytes){buffer->data, buffer->size};
}
