/*
 * What it takes to switch a process to a generation, and what stays behind.  A generation file
 * carries its plan in a note.  Addresses in the original are link-time ones.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/elf/image.h"

#define PATCH_TABLE_SECTION ".note.ocolos.plan"

enum { PATCH_TABLE_VERSION = 1, ENTRY_JUMP_LENGTH = 5, PAGE_BYTES = 4096 };

/* The numbers are stored in generation files: add to the end only. */
enum obstacle {
	OBSTACLE_NONE,
	/* The function runs its original code, whoever calls it. */
	OBSTACLE_COMPUTED_GOTO,
	OBSTACLE_UNDECODABLE,
	OBSTACLE_RUNS_ON,
	OBSTACLE_UNCLEAR_OPERAND,
	OBSTACLE_TIED,
	OBSTACLE_TRANSACTION,
	OBSTACLE_SKIPPED_PREFIX,
	OBSTACLE_FLOW_DIFFERS,
	/* The generation calls its own copy, but the original entry cannot take a jump. */
	OBSTACLE_SHORT_ENTRY,
	OBSTACLE_TARGET_IN_ENTRY,
	OBSTACLE_ENTRY_ACROSS_PAGES,
	OBSTACLE_COUNT
};

/* One word for reports, such as "computed-goto". */
const char *obstacle_name(enum obstacle obstacle);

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

/* The new address of a function whose vtable slots may be changed; NULL for any other. */
const struct patch_site *patch_table_virtual(const struct patch_table *patches, uint64_t function);
