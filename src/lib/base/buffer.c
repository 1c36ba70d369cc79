#include "lib/base/buffer.h"

#include "lib/base/vec.h"

void
buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

uint8_t *
buffer_extend(struct buffer *buffer, size_t size)
{
	if (!buffer->data || size > buffer->capacity - buffer->size)
		buffer->data = vec_grow(buffer->data, &buffer->capacity, buffer->size + size, 1);
	uint8_t *const added = memset(buffer->data + buffer->size, 0, size);
	buffer->size += size;
	return added;
}

void
buffer_put(struct buffer *buffer, const void *data, size_t size)
{
	if (size)
		memcpy(buffer_extend(buffer, size), data, size);
}

void
buffer_put_uint(struct buffer *buffer, uint64_t value, size_t size)
{
	buffer_put(buffer, &value, size);
}

void
buffer_put_string(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text) + 1);
}

void
buffer_align(struct buffer *buffer, size_t alignment)
{
	if (alignment > 1)
		buffer_extend(buffer, (alignment - buffer->size % alignment) % alignment);
}
