/*
 * What it takes to switch a process to a generation, and what stays behind.  A generation file
 * carries its plan in a note.  Addresses in the original are link-time ones.
 */
#pragma once

#include "lib/buffer.h"
#include "lib/image.h"

#define PLAN_SECTION ".note.ocolos.plan"

enum { PLAN_VERSION = 1, ENTRY_JUMP_LENGTH = 5, PAGE_BYTES = 4096 };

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
struct plan_entry {
	uint64_t address; /* of the jump; the same in every generation that moves this function */
	uint64_t target;  /* from the start of the generation */
};

struct plan_leftover {
	uint64_t function;
	enum obstacle obstacle;
};

struct plan_range {
	uint64_t start, end;
};

struct plan {
	uint64_t eh_frame;                   /* from the start of the generation; ends in a zero */
	VEC(struct plan_entry) entries;      /* ascending */
	VEC(struct plan_leftover) leftovers; /* ascending */
	VEC(struct plan_range) pinned;       /* ascending; see plan_pins() */
	VEC(struct plan_entry) virtuals;     /* ascending; see plan_virtual() */
};

/* Appends the whole contents of PLAN_SECTION. */
void plan_write(const struct plan *plan, struct buffer *out);
MUST_CHECK bool plan_parse(struct plan *plan, struct bytes descriptor);
MUST_CHECK bool plan_read(struct plan *plan, const struct image *generation);
void plan_deinit(struct plan *plan);

/*
 * Whether a frame with this return address in the original may move neither into the generation
 * nor out of it, because it may hold the address of one layout's jump table.
 */
bool plan_pins(const struct plan *plan, uint64_t return_address);

/* The new address of a function whose vtable slots may be changed; NULL for any other. */
const struct plan_entry *plan_virtual(const struct plan *plan, uint64_t function);
