/*
 * What leads from an object into its generations: jumps at the entries of its functions, and slots
 * of its vtables and its PLT.  They are our only changes to it, and the only record of which
 * generation runs.  Any mixture of them is a valid program.
 */
#pragma once

#include "ocolos-swap/process/process.h"

struct redirect {
	uint64_t address, target; /* at run time */
	uint64_t original;        /* of a slot: the value that it had */
};

struct redirect_list {
	struct redirect *items; /* ascending */
	size_t count, capacity;
};

struct redirects {
	struct redirect_list jumps, slots;
	uint64_t foreign; /* the address of somebody else's change to the code, or 0 */
};

/* Compares the object's memory with its file, so it needs neither symbols nor generation files. */
MUST_CHECK bool redirects_read(struct redirects *redirects, const struct process *process,
			       struct object *object);
void redirects_deinit(struct redirects *redirects);

/* The one at a run-time address, or NULL. */
const struct redirect *redirect_by_address(const struct redirect_list *list, uint64_t address);

/* Whether the object can have any: it has a generation, or one that is lost may be its own. */
bool may_have_redirects(const struct process *process, const struct object *object);
