#include "lib/base/table.h"

#include <sys/mman.h>

#include "lib/base/alloc.h"

enum { HUGE_PAGE = 2 << 20, FIRST_CAPACITY = 4 };

void
table_deinit(struct table *table)
{
	free(table->entries);
	free(table->slots);
	*table = (struct table){0};
}

static void
place(struct table *table, size_t index, size_t key_size)
{
	size_t slot = table_hash_bytes(table->entries + index * table->entry_size, key_size);

	while (table->slots[slot & table->slot_mask])
		slot++;
	table->slots[slot & table->slot_mask] = (uint32_t)(index + 1);
}

void *
table_allocate(size_t size)
{
	if (size < HUGE_PAGE)
		return xaligned_alloc(CACHE_LINE, size);

	void *const memory = xaligned_alloc(HUGE_PAGE, size);
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

/* Slots are small, so keep four an entry: a probe that misses costs a cache line. */
static void
grow(struct table *table, size_t key_size)
{
	if (table->count >= UINT32_MAX / 2)
		out_of_memory();
	free(table->slots);
	table->capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;

	char *const entries = table_allocate(table->capacity * table->entry_size);
	if (table->count)
		memcpy(entries, table->entries, table->count * table->entry_size);
	free(table->entries);
	table->entries = entries;

	const size_t slots_size = 4 * table->capacity * sizeof(*table->slots);
	table->slots = memset(table_allocate(slots_size), 0, slots_size);
	table->slot_mask = 4 * table->capacity - 1;
	for (size_t i = 0; i < table->count; i++)
		place(table, i, key_size);
}

void *
table_append(struct table *table, const void *key, size_t key_size, size_t entry_size)
{
	table->entry_size = entry_size;
	if (table->count == table->capacity)
		grow(table, key_size);

	char *const entry = table->entries + table->count * entry_size;
	memcpy(entry, key, key_size);
	memset(entry + key_size, 0, entry_size - key_size);
	place(table, table->count++, key_size);
	return entry;
}
