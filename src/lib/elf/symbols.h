/* An image's symbol table. */
#pragma once

#include "lib/elf/image.h"

struct symbol {
	const char *name;
	const char *file; /* the STT_FILE in force for a local symbol, else "" */
	uint64_t address, size;
	uint16_t section;
	uint8_t type, binding;
};

struct symbols {
	struct symbol *items; /* by symbol index; the strings are the image's */
	size_t count;
};

/* Fails if the image is stripped. */
MUST_CHECK bool symbols_init(struct symbols *symbols, const struct image *image);
/* The dynamic symbols, of which there may be none. */
void symbols_init_dynamic(struct symbols *symbols, const struct image *image);
void symbols_deinit(struct symbols *symbols);

/* Whether it is a function that this image defines. */
static inline bool
symbol_is_function(const struct symbol *symbol)
{
	return (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) &&
	       symbol->section != SHN_UNDEF && symbol->section < SHN_LORESERVE;
}

/* The first defined symbol of that name, or NULL.  A linear search. */
const struct symbol *symbol_by_name(const struct symbols *symbols, const char *name);

/* Some symbols in BOLT's order: by address, then functions first, then as in the table. */
struct symbol_list {
	const struct symbol **items;
	size_t count;
};

void symbol_list_init(struct symbol_list *list, const struct symbols *symbols,
		      bool (*wanted)(const struct symbol *));
void symbol_list_deinit(struct symbol_list *list);

/* The first of the symbols that lie nearest at or below the address, or NULL. */
const struct symbol *symbol_below(const struct symbol_list *list, uint64_t address);
