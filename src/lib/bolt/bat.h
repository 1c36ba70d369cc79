/* BOLT's address translation note: for each piece of output code, the input offsets it came from.
 */
#pragma once

#include "lib/bolt/bolted.h"

struct bat_entry {
	uint32_t output;     /* from the start of the table; may repeat after an emptied block */
	uint32_t input : 31; /* from the start of the original function */
	uint32_t is_branch : 1;
};

struct bat_table {
	uint64_t address;
	uint32_t first_entry, entry_count;
	uint32_t parent; /* the index of the hot table; its own if it is hot */
	bool is_cold;
	/* In BAT_LEB only, and for hot tables only. */
	uint32_t block_count;
	uint32_t first_secondary, secondary_count;
	uint64_t hash;
};

struct bat {
	enum { BAT_FIXED /* BOLT 15 to 17 */, BAT_LEB /* BOLT 19 to 22 */ } encoding;
	VEC(struct bat_table) tables; /* hot and cold together, ascending */
	VEC(struct bat_entry) entries;
	VEC(uint64_t) block_hashes; /* parallel to the entries in BAT_LEB, else empty */
	VEC(uint32_t) secondary_entries;
};

/* Parses the note's descriptor in whichever encoding fits it. */
MUST_CHECK bool bat_parse(struct bat *bat, struct bytes descriptor);
/* Reads the image's note.  A generation's tables come out at the generation's own addresses. */
MUST_CHECK bool bat_read(struct bat *bat, const struct image *image);
void bat_deinit(struct bat *bat);

static inline const struct bat_entry *
bat_entries(const struct bat *bat, const struct bat_table *table)
{
	return bat->entries.items + table->first_entry;
}

/* The last table at or below the address, or NULL. */
const struct bat_table *bat_table_below(const struct bat *bat, uint64_t address);
/* The table's last entry at or below the output offset, or NULL. */
const struct bat_entry *bat_entry_below(const struct bat *bat, const struct bat_table *table,
					uint64_t offset);

/* BOLT's rule for a branch target or an ip: the entry's input offset, plus the way past the entry.
 */
uint64_t bat_translate(const struct bat *bat, const struct bat_table *table, uint64_t offset);
