/*
 * Moves parked frames to the new layout, by rewriting their return addresses.  Old and new code
 * mix freely, so this needs no pause: the threads are held one at a time.
 */
#pragma once

#include "ocolos-swap/process/object.h"

struct migration_report {
	size_t moved;
	size_t left;          /* they run old code until they return */
	size_t unread_stacks; /* these may hold more such frames */
};

/* `destination` is a generation whose layout has been read, or NULL for the original. */
MUST_CHECK bool migrate_frames(struct process *process, const struct object *destination,
			       struct migration_report *ret);
