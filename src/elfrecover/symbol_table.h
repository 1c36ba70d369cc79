/* The symbol table that llvm-bolt is given: the known names, and made-up ones for the rest. */
#pragma once

#include "elfrecover/analysis.h"

struct symbol_table {
	struct buffer symbols, strings;
	uint32_t local_count;
	uint32_t *section_symbols; /* by section index; for those that are loaded */
};

void symbol_table_init(struct symbol_table *table, const struct analysis *analysis);
void symbol_table_deinit(struct symbol_table *table);
