/*
 * The jumps at the entries of the original functions.  They are the only change to the program's
 * text, and the only record of which generation runs.  Any mixture of them is a valid program.
 */
#pragma once

#include "ocolos-swap/process/object.h"

struct jump {
	uint64_t address, target; /* at run time; the target is 0 for the original bytes */
};

struct jumps {
	struct jump *items; /* ascending */
	size_t count, capacity;
};

/* Finds the jumps in place.  `ret_foreign` is the address of someone else's change, or 0. */
MUST_CHECK bool jumps_read(struct jumps *jumps, const struct process *process,
			   uint64_t *ret_foreign);

/* The jump at a run-time address, or NULL. */
const struct jump *jump_by_address(const struct jumps *jumps, uint64_t address);

struct change {
	uint64_t address;
	uint8_t bytes[ENTRY_JUMP_LENGTH];
	bool covers_instructions; /* so a thread may be between two of them */
	bool blocked;             /* one is */
};

/* The part of a page that changes, with a copy of its bytes. */
struct span {
	uint64_t address;
	size_t size, offset; /* in the patch's bytes */
};

struct patch {
	VEC(struct change) changes; /* still to be made; ascending */
	VEC(struct span) spans;
	struct buffer bytes;
};

/*
 * Does all that can be done while the target runs, for a switch from the `present` jumps to those
 * of a generation, or with NULL to none.
 */
MUST_CHECK bool patch_prepare(struct patch *patch, const struct process *process,
			      const struct jumps *present, const struct object *generation);
void patch_deinit(struct patch *patch);

/* Puts off the change, if any, that would break a thread which resumes at `pc`. */
void patch_avoid(struct patch *patch, uint64_t pc);

/* Makes the changes that were not put off, and keeps the rest.  No thread may be running. */
MUST_CHECK bool patch_apply(struct patch *patch, const struct process *process);
