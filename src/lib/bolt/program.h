/* The original executable, as linked: its functions, under the names that BOLT gives them. */
#pragma once

#include "lib/base/table.h"
#include "lib/elf/symbols.h"

struct function {
	uint64_t address;
	uint64_t size;   /* up to the next function where the symbol has no size */
	uint64_t extent; /* with the padding that follows it */
	const char *name;
	const struct symbol *symbol; /* NULL for a PLT stub */
	const char *profile_name;    /* use program_profile_name() */
};

struct program {
	struct image image;
	struct symbols symbols;
	VEC(struct function) functions; /* ascending, one an address */
	VEC(char *) owned_names;
	struct table spellings; /* filled on first use */
	bool named;
};

/* Takes over an open image, on failure too.  Refuses a stripped image and a BOLTed one. */
MUST_CHECK bool program_init(struct program *program, struct image *image);
MUST_CHECK bool program_open(struct program *program, const char *path);
void program_deinit(struct program *program);

/* Keeps a name from malloc() for as long as the program lives, and returns it. */
const char *program_own_name(struct program *program, char *name);

/* These return NULL if there is none.  Padding counts as part of the function before it. */
const struct function *function_by_address(const struct program *program, uint64_t address);
const struct function *function_containing(const struct program *program, uint64_t address);

/* The GOT slot of the PLT stub that starts at the address, or 0. */
uint64_t slot_of_stub(const struct program *program, uint64_t address);

/* An entry of any symbol table, with no file; all zeros and no name if it is out of bounds. */
struct symbol symbol_in_table(const struct image *image, const struct section *table, size_t index);
/* The symbol that a relocation with this r_info names. */
struct symbol relocation_symbol(const struct image *image, const struct section *relocations,
				uint64_t info);

/* Whether it is a part that the compiler split off another function, such as GCC's f.cold. */
bool function_is_fragment(const struct function *function);

/* The function's name in fdata and in BOLT's options: `name`, or `name/N` for a local. */
const char *program_profile_name(struct program *program, const struct function *function);

/* The function that fdata calls `name`, in any spelling (`name/FILE/M`, an alias); or NULL. */
const struct function *function_by_profile_name(struct program *program, const char *name);
