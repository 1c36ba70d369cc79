/* What is known of a stock file's code, and the steps that find it out. */
#pragma once

#include "lib/elf/recovery_note.h"
#include "lib/elf/symbols.h"

enum indirect_jumps { JUMPS_THROUGH_MEMORY = 1, JUMPS_THROUGH_REGISTER = 2 };

/* One stretch of code: a function, or a cold part of one. */
struct part {
	uint64_t address, size;
	uint64_t lsda;
	/* A function and its cold parts are a family, which is listed from the function on. */
	struct part *function, *next;
	enum doubt doubt;
	bool has_unwind_entry, starts_in_frame;
	bool has_function_name, has_cold_name;
	bool is_called, is_pointed_to;
	bool runs_on;
	uint8_t jumps;       /* enum indirect_jumps */
	bool may_be_entered; /* a number that may be an address names its middle */
			     /* Of a function, for its whole family. */
	uint8_t family_jumps;
	bool family_jumps_through_pointer; /* to where no table of a switch says */
};

enum reference_kind {
	REFERENCE_JUMP,
	REFERENCE_CONDITIONAL_JUMP,
	REFERENCE_COLD_PATH, /* a landing pad, or a switch's case */
	REFERENCE_ADDRESS,   /* of code, taken by an instruction */
	REFERENCE_ACCESS,    /* to code as data */
	REFERENCE_RELATIVE_TABLE,
	REFERENCE_ABSOLUTE_TABLE,
	/* Only at fixed addresses: an operand that may be an address, or may be a number. */
	REFERENCE_IMMEDIATE,
	REFERENCE_DISPLACEMENT,
};

/* Something that code names.  Calls, jumps within a part and most data are only marked. */
struct reference {
	uint64_t place, target;
	uint8_t kind, size;
};

/* Eight bytes of data that hold an address. */
struct word {
	uint64_t place;
	uint64_t target;           /* 0 if another file defines it */
	uint32_t symbol;           /* the dynamic symbol that it is bound to, or 0 */
	bool is_certain;           /* else it only looks like an address */
	bool is_case, is_explicit; /* in a switch's table; not the linker's own, as the GOT's are */
};

enum mark {
	MARK_INSTRUCTION,
	MARK_AFTER_BREAK, /* the instruction before it does not go on */
	MARK_TARGET,      /* of a jump of any kind, or of an exception */
	MARK_CALLED,
	MARK_NAMED, /* by an operand, a word, a symbol or a section header */
	MARK_COUNT,
};

enum relocation_form {
	RELOCATION_WORD,
	RELOCATION_IMMEDIATE,
	RELOCATION_DISPLACEMENT,
	RELOCATION_TABLE_ENTRY,
};

struct recovered_relocation {
	uint64_t place, target;
	uint32_t offset_in_table; /* of RELOCATION_TABLE_ENTRY */
	uint8_t form;
};

/* Data that deserves a symbol. */
struct data_object {
	uint64_t address, size;
	const char *class_name; /* of a vtable, mangled; NULL for a table of labels */
};

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

struct analysis {
	const struct image *image;
	const struct symbols *names; /* all that the file and its debug file know */
	struct symbols dynamic;
	struct address_range span;        /* of what is loaded from the file */
	VEC(struct address_range) code;   /* the executable sections, but for PLTs */
	uint64_t *marks[MARK_COUNT];      /* a bit for each byte of the span */
	VEC(struct part) parts;           /* ascending */
	uint32_t *parts_before;           /* how many start before each stretch of the span */
	VEC(struct reference) references; /* in no order */
	VEC(struct word) words;           /* ascending */
	struct addresses resolvers;       /* of IFUNCs */
	struct addresses ways_in;         /* for the note */
	VEC(struct address_range) tables; /* of switches and of labels */
	VEC(struct recovered_relocation) relocations;
	VEC(struct data_object) objects;
	struct recovery_note note;
	struct {
		size_t checked_tables, enclosed_tables, cases, pointers, label_tables, vtables;
	} found;
};

/* Both arguments must outlive it.  After a failure, call analysis_deinit(). */
MUST_CHECK bool analysis_run(struct analysis *analysis, const struct image *image,
			     const struct symbols *names);
void analysis_deinit(struct analysis *analysis);

/* Fails with the reason if the file is of a kind that cannot be recovered. */
MUST_CHECK bool check_recoverable(const struct image *image);

/* The steps of analysis_run(), in their order. */
MUST_CHECK bool find_parts(struct analysis *analysis);
void read_words(struct analysis *analysis);
void scan_code(struct analysis *analysis);
void split_undescribed_code(struct analysis *analysis);
void note_entries(struct analysis *analysis);
void find_families(struct analysis *analysis);
void find_jump_tables(struct analysis *analysis);
void find_pointers(struct analysis *analysis);
void find_vtables(struct analysis *analysis);

/* What the steps share. */

static inline uint64_t
part_end(const struct part *part)
{
	return part->address + part->size;
}

static inline void
mark(struct analysis *analysis, enum mark kind, uint64_t address)
{
	const uint64_t bit = address - analysis->span.start;

	if (bit < analysis->span.end - analysis->span.start)
		analysis->marks[kind][bit / 64] |= UINT64_C(1) << bit % 64;
}

static inline bool
is_marked(const struct analysis *analysis, enum mark kind, uint64_t address)
{
	const uint64_t bit = address - analysis->span.start;

	return bit < analysis->span.end - analysis->span.start &&
	       (analysis->marks[kind][bit / 64] >> bit % 64 & 1);
}

/* The first marked address from `start` on, or `end`. */
uint64_t next_marked(const struct analysis *analysis, enum mark kind, uint64_t start, uint64_t end);

bool is_in_code(const struct analysis *analysis, uint64_t address);
/* Whether the program cannot change those bytes once it runs. */
bool is_constant_data(const struct analysis *analysis, uint64_t address);
bool is_null(const struct analysis *analysis, uint64_t start, uint64_t end);
/* These return NULL if there is none. */
struct part *part_containing(const struct analysis *analysis, uint64_t address);
struct word *word_at(const struct analysis *analysis, uint64_t place);

/* Call it after adding parts, for part_containing() to find them. */
void index_parts(struct analysis *analysis);
/* A pass over all parts calls it for each, so that only a little of the file is in memory. */
void release_pages_before(const struct analysis *analysis, const struct part *part);

/* Ascending, each once. */
void sort_addresses(struct addresses *addresses);
void sort_ranges(struct address_range *ranges, size_t count);

/* The first reason given is the one reported. */
void doubt(struct part *part, enum doubt reason);
bool family_is_doubted(const struct part *function);

/* Where the entry of a table at `place` leads; 0 if the file has no bytes there. */
uint64_t table_entry(const struct analysis *analysis, uint64_t table, uint8_t entry_size,
		     uint64_t place);

/* If BOLT would take the name for a cold part's, the length of its parent's name; else 0. */
size_t parent_name_length(const char *name);
