#include "lib/elf/note.h"

#include <string.h>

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
