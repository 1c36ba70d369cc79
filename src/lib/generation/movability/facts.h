/* What the passes of movability_init() gather and share. */
#pragma once

#include "lib/arch/listing.h"
#include "lib/generation/movability.h"

/* A reference to data.  The next one above tells where a table ends at the latest. */
struct use {
	uint64_t address;
	const struct function *user; /* NULL for a symbol or the start of a section */
	uint64_t site;               /* the user's instruction */
	enum { USE_OTHER, USE_DISPATCH, USE_BRIEF_ADDRESS, USE_HELD_ADDRESS, USE_SECTION } kind;
};

/* The target of a call or jump through a pointer that may lead anywhere. */
enum { ANY_FUNCTION = 0 };

/* A way from one function to another, or to a word that may hold another's address. */
struct code_edge {
	uint64_t target;
	uint32_t from;        /* the index of a function */
	uint32_t offset : 30; /* of the instruction there */
	uint32_t kind : 2;    /* enum edge_kind */
};

enum edge_kind { EDGE_CALL, EDGE_JUMP, EDGE_MENTION };

/* A word that holds an address in the file, or gets a symbol's from the dynamic linker. */
struct binding {
	uint64_t place, value; /* the value of another file's symbol is 0 */
	const char *name;      /* "" if it has no symbol */
};

/* An instruction that names the slot of its function's return address. */
struct return_slot {
	uint64_t site;
	int32_t offset;
	int8_t base;
};

struct place {
	uint64_t address;
};

/* What the passes know of a function besides its facts. */
struct traits {
	bool may_return;
	bool jumps_indirectly;
	bool has_frame_pointer;
	bool has_split_dispatch; /* a switch of relative entries needs its table's address twice */
	bool may_pass_rtld_next; /* to whatever it calls through a pointer or jumps to */
};

struct scan {
	struct movability *movability;
	const struct program *program;
	bool is_recovered;
	struct traits *traits; /* parallel to the program's functions */
	struct address_range code;
	uint8_t *starts;      /* a bit for each byte of that: whether an instruction starts there */
	VEC(struct use) uses; /* ascending once all code is read */
	VEC(struct code_edge) edges;
	VEC(struct binding) bindings;
	VEC(struct place) labels; /* ascending once the tables are read: cases and landing pads */
	VEC(struct return_slot) return_slots; /* ascending */
};

static inline struct traits *
traits_of(const struct scan *scan, const struct function *function)
{
	return &scan->traits[function - scan->program->functions.items];
}

static inline bool
is_label(const struct function *function, uint64_t address)
{
	return function && address > function->address &&
	       address - function->address < function->size;
}

/* Whether they are one function, or may be the parts of one. */
static inline bool
may_be_kin(const struct function *a, const struct function *b)
{
	return a && b && (a == b || function_is_fragment(a) || function_is_fragment(b));
}

/* Notes that execution can arrive there, and returns the function.  `likely` saves a search. */
const struct function *scan_enter(struct scan *scan, const struct function *likely,
				  uint64_t address);
bool starts_instruction(const struct scan *scan, uint64_t address);
/* Whether it is loaded, and holds what the program rather than the tool chain makes sense of. */
bool section_is_plain_data(const struct section *section);
/* Whether a name, less any @PLT or @VERSION, is in a list of words with a blank after each. */
bool name_is_among(const char *name, const char *words);
/* Whether it is not where compilers put constants and variables; NULL is not. */
bool section_is_custom(const struct section *section);
/* Keeps the function on its old code if one of its instructions starts there. */
void leave_listed(struct scan *scan, uint64_t address);
bool address_is_in_got(const struct image *image, uint64_t address);
void read_bindings(struct scan *scan);
