/* The descriptor of .note.bolt_bat. */
#include "lib/bolt/bat.h"
#include "fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(bat_deinit) struct bat bat = {0};

	if (!bat_parse(&bat, (struct bytes){data, size}))
		return 0;
	vec_for_each (table, &bat.tables) {
		require(table == bat.tables.items || table[-1].address <= table->address);
		require(table->parent < bat.tables.count &&
			!bat.tables.items[table->parent].is_cold);
		require(table->first_entry + table->entry_count <= bat.entries.count);
		require(table->first_secondary + table->secondary_count <=
			bat.secondary_entries.count);
		require(bat_table_below(&bat, table->address)->address == table->address);

		const struct bat_entry *const entry = bat_entry_below(&bat, table, size);
		require(!entry || entry->output <= size);
	}
	return 0;
}
