/* The fields that the linker filled with addresses, as -Wl,--emit-relocs records them. */
#pragma once

#include "lib/bolt/program.h"

struct slot {
	uint64_t place;
	uint64_t code; /* the address in the code that it names, or 0 */
	bool is_relative;
	bool is_word;  /* absolute, of 64 bits, and aligned */
	bool is_label; /* a word of a computed goto's table that may be changed, as movability finds
			*/
	bool in_vtable; /* a word of a C++ vtable that is read-only once the program runs */
};

struct slots {
	VEC(struct slot) in_code; /* ascending: absolute addresses, and uses of the GOT */
	VEC(struct slot) in_data; /* ascending: those that name code */
};

/* Fails if the program was linked without its relocations, or its code changes at start-up. */
MUST_CHECK bool slots_available(const struct program *program);

void slots_read(struct slots *slots, const struct program *program);
void slots_deinit(struct slots *slots);

bool has_packed_relocations(const struct image *image);
bool symbol_is_in_code(const struct program *program, const struct symbol *symbol);
