/* BAT turned round: where each listed place of an original function went. */
#pragma once

#include "lib/bolt/layout.h"

struct reverse_entry {
	uint64_t address; /* in the layout */
	uint32_t input;   /* from the start of the original function */
	uint32_t length;  /* up to the next entry's code; an emptied block shares its successor's */
	bool is_branch;
};

/* Ascending by input, which repeats where BOLT duplicated code.  Deleted blocks are left out. */
struct reverse_table {
	struct reverse_entry *items;
	size_t count, capacity;
};

/* Gathers all the parts of the function whose hot part is given. */
void reverse_table_init(struct reverse_table *table, const struct layout *layout,
			const struct fragment *hot);
void reverse_table_deinit(struct reverse_table *table);

/* The last entry at or below the input offset, or NULL. */
const struct reverse_entry *reverse_entry_below(const struct reverse_table *table, uint64_t input);

/* The address for an input offset: exact if BAT lists it, and otherwise inside the same block. */
uint64_t reverse_table_translate(const struct reverse_table *table, const struct fragment *hot,
				 uint64_t input);
