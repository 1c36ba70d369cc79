/*
 * What it takes to switch a process to a generation, and what stays behind.  A generation file
 * carries this in a note.  Addresses in the original are link-time ones.
 */
#pragma once

#include "lib/arch/arch.h"
#include "lib/base/buffer.h"
#include "lib/elf/image.h"
#include "lib/generation/obstacle.h"

#define PATCH_TABLE_SECTION ".note.ocolos.plan"

enum { PATCH_TABLE_VERSION = 2 };

/* A jump to write over the original's code.  No two overlap, and none crosses a page boundary. */
struct patch_site {
	uint64_t address; /* of the jump; the same in every generation that moves this function */
	uint64_t target;  /* from the start of the generation */
};

struct leftover {
	uint64_t function;
	enum obstacle obstacle;
};

struct patch_table {
	uint64_t eh_frame;                /* from the start of the generation; ends in a zero */
	VEC(struct patch_site) entries;   /* ascending */
	VEC(struct leftover) leftovers;   /* ascending */
	VEC(struct address_range) pinned; /* ascending; see patch_table_pins() */
	VEC(struct patch_site) virtuals;  /* ascending; see patch_table_virtual() */
	/*
	 * Ascending: the words that may be pointed at the new code, each with the
	 * original address that it holds.  Version 1 has none.
	 */
	VEC(struct patch_site) slots;
	/* Ascending: the entries that calls within the new code do not stand in for.  Not in 1. */
	VEC(struct patch_site) roots;
};

/* Appends the whole contents of PATCH_TABLE_SECTION. */
void patch_table_write(const struct patch_table *patches, struct buffer *out);
MUST_CHECK bool patch_table_parse(struct patch_table *patches, struct bytes descriptor);
MUST_CHECK bool patch_table_read(struct patch_table *patches, const struct image *generation);
void patch_table_deinit(struct patch_table *patches);

/*
 * Whether a frame with this return address in the original may move neither into the generation
 * nor out of it, because it may hold the address of one layout's jump table.
 */
bool patch_table_pins(const struct patch_table *patches, uint64_t return_address);

/* The new address of a function or label whose slots may be changed; NULL for any other. */
const struct patch_site *patch_table_virtual(const struct patch_table *patches, uint64_t code);
