#include "lib/base/vec.h"

void *
vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	const size_t doubled = *capacity ? 2 * *capacity : 4;

	*capacity = needed > doubled ? needed : doubled;
	return xreallocarray(items, *capacity, item_size);
}
