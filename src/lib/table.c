#include "lib/table.h"

#include "lib/alloc.h"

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
	size_t slot = XXH3_64bits(table->entries + index * table->entry_size, key_size);

	while (table->slots[slot & table->slot_mask])
		slot++;
	table->slots[slot & table->slot_mask] = (uint32_t)(index + 1);
}

/* Slots are small, so keep four an entry: a probe that misses costs a cache line. */
static void
grow(struct table *table, size_t key_size)
{
	if (table->count >= UINT32_MAX / 2)
		die("a table has grown past %u entries; split the input", UINT32_MAX / 2);
	table->entries =
		vec_grow(table->entries, &table->capacity, table->count + 1, table->entry_size);
	free(table->slots);
	table->slots = xcalloc(4 * table->capacity, sizeof(*table->slots));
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
