/*
 * Moves parked frames to another layout, by rewriting their return addresses.  Old and new code
 * mix freely, so this needs no pause: the threads are held one at a time.
 */
#pragma once

#include "ocolos-swap/process/process.h"

struct frames_report {
	size_t moved;
	size_t left;          /* they run old code until they return */
	size_t unread_stacks; /* these may hold more such frames */
};

/*
 * Moves the frames of one object, or with NULL those of all.  `destination` is a generation of
 * that object, or NULL for the original code.
 */
MUST_CHECK bool frames_move(struct process *process, const struct object *object,
			    struct object *destination, struct frames_report *ret);
