#include "lib/buffer.h"

#include "lib/alloc.h"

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

void
buffer_put_note(struct buffer *buffer, const char *owner, uint32_t type, struct bytes descriptor)
{
	const size_t owner_size = strlen(owner) + 1;

	buffer_put_uint(buffer, owner_size, 4);
	buffer_put_uint(buffer, descriptor.size, 4);
	buffer_put_uint(buffer, type, 4);
	buffer_put_string(buffer, owner);
	buffer_extend(buffer, -owner_size % 4);
	buffer_put(buffer, descriptor.data, descriptor.size);
	buffer_extend(buffer, -descriptor.size % 4);
}
