/* The relocations that the dynamic linker applies to an image. */
#pragma once

#include "lib/elf/image.h"

struct dynamic_relocation {
	uint64_t place, addend;
	uint32_t type;
	Elf64_Sym symbol; /* zeros if it names none */
};

enum relocation_table { RELOCATIONS_OF_DATA, RELOCATIONS_OF_PLT };

struct relocation_reader {
	struct cursor entries, symbols;
	uint64_t left;
};

/* An image with no such table has no relocations. */
struct relocation_reader relocation_reader_over(const struct image *image,
						enum relocation_table table);
/* False at the end, and at an entry that lies outside the file. */
bool relocation_reader_next(struct relocation_reader *reader, struct dynamic_relocation *ret);
