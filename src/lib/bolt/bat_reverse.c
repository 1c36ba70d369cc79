#include "lib/bolt/bat_reverse.h"

/* A block comes before the branch that starts it, and of two copies the lower one last. */
static int
compare_entries(const void *left, const void *right)
{
	const struct reverse_entry *const a = left, *const b = right;

	return COMPARE(a->input, b->input)
		       ?: COMPARE(a->is_branch, b->is_branch) ?: COMPARE(b->address, a->address);
}

void
reverse_table_init(struct reverse_table *table, const struct layout *layout,
		   const struct fragment *hot)
{
	*table = (struct reverse_table){0};
	for (const struct fragment *part = hot; part; part = part->next) {
		const struct bat_entry *const entries = bat_entries(&layout->bat, part->table);
		uint64_t start = part->size, end = part->size;

		for (uint32_t i = part->table->entry_count; i-- > 0;) {
			if (entries[i].output >= part->size)
				continue;
			if (entries[i].output < start) {
				end = start;
				start = entries[i].output;
			}
			vec_push(table, (struct reverse_entry){
						part->address + start, entries[i].input,
						(uint32_t)(end - start), entries[i].is_branch});
		}
	}
	vec_sort(table, compare_entries);
}

void
reverse_table_deinit(struct reverse_table *table)
{
	vec_deinit(table);
}

const struct reverse_entry *
reverse_entry_below(const struct reverse_table *table, uint64_t input)
{
	const size_t count = count_up_to(table->items, table->count, input, input);

	return count ? &table->items[count - 1] : NULL;
}

uint64_t
reverse_table_translate(const struct reverse_table *table, const struct fragment *hot,
			uint64_t input)
{
	const struct reverse_entry *const entry = reverse_entry_below(table, input);

	if (!entry || input == 0)
		return hot->address;

	const uint64_t beyond = input - entry->input;
	return entry->address + (beyond < entry->length ? beyond : entry->length - 1);
}
