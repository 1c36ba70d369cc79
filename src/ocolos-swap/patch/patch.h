/* The writes that take objects from the redirects that they have to those that they should have. */
#pragma once

#include "ocolos-swap/patch/redirects.h"

struct change {
	uint64_t address;
	const struct object *object;
	uint8_t bytes[sizeof(uint64_t)], size;
	uint64_t expected;        /* of a slot: what it was found to hold */
	bool is_writable;         /* so the process may have changed it since */
	bool covers_instructions; /* so a thread may be between two of them */
	bool blocked;             /* one is */
};

/* The part of a page that changes, with a copy of its bytes. */
struct span {
	uint64_t address;
	const struct object *object;
	size_t size, offset; /* in the patch's bytes */
	bool is_writable;
};

struct patch {
	VEC(struct change) changes; /* still to be made */
	VEC(struct span) spans;
	struct buffer bytes;
	size_t slots;                  /* that will lead into a generation */
	const struct object *unloaded; /* a library that went before its changes could be made */
};

/*
 * Adds the switch of one object to a generation of its own, or with NULL to its original code.
 * Without `with_slots`, its vtables get their original values.
 */
MUST_CHECK bool patch_add(struct patch *patch, const struct process *process,
			  const struct object *object, const struct redirects *present,
			  const struct object *generation, bool with_slots);

/*
 * Makes the changes, in a pause.  Those that remain afterwards are entries that some thread would
 * not leave.
 */
MUST_CHECK bool patch_apply(struct patch *patch, struct process *process);
void patch_deinit(struct patch *patch);
