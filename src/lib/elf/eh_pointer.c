#include "lib/elf/eh_pointer.h"

uint8_t
eh_encoded_size(uint8_t encoding)
{
	static const uint8_t sizes[EH_FORMAT_MASK + 1] = {
		[EH_ABSOLUTE] = 8, [EH_UDATA2] = 2, [EH_UDATA4] = 4, [EH_UDATA8] = 8,
		[EH_SDATA2] = 2,   [EH_SDATA4] = 4, [EH_SDATA8] = 8,
	};

	return sizes[encoding & EH_FORMAT_MASK];
}

uint64_t
eh_read_number(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & EH_FORMAT_MASK) {
	case EH_ULEB:
		return cursor_uleb(cursor);
	case EH_SLEB:
		return (uint64_t)cursor_sleb(cursor);
	case EH_SDATA2:
		return (uint64_t)(int16_t)cursor_u16(cursor);
	case EH_SDATA4:
		return (uint64_t)(int32_t)cursor_u32(cursor);
	default:
		cursor->bad |= !eh_encoded_size(encoding);
		return cursor_uint(cursor, eh_encoded_size(encoding));
	}
}

struct eh_pointer
eh_read_pointer(struct cursor *cursor, uint64_t base, uint8_t encoding)
{
	struct eh_pointer pointer = {.place = base + cursor->offset};

	if (encoding == EH_OMITTED)
		return pointer;
	pointer.is_relative = (encoding & EH_BASE_MASK) == EH_PC_RELATIVE;
	cursor->bad |= (encoding & EH_BASE_MASK) && !pointer.is_relative;
	pointer.size = eh_encoded_size(encoding);
	pointer.value = eh_read_number(cursor, encoding);
	if (pointer.is_relative && pointer.value)
		pointer.value += pointer.place;
	return pointer;
}
