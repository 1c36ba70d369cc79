/* Making a layout and moving the target onto it, or back. */
#pragma once

#include "ocolos-loop/loop.h"

struct swap {
	uint64_t generation;
	double pause_ms;
};

/* Asks ocolos-swap for loop->bolt_flags.  It refuses an executable that cannot be swapped. */
MUST_CHECK bool relayout_init(struct loop *loop);

/* Writes NEW_LAYOUT from MERGED_PROFILE. */
MUST_CHECK bool relayout_build(const struct loop *loop);

/* Moves the target onto NEW_LAYOUT. */
MUST_CHECK bool relayout_swap(const struct loop *loop, struct swap *ret);

/* Makes NEW_LAYOUT, which runs as `generation`, the kept layout. */
MUST_CHECK bool relayout_keep(struct loop *loop, uint64_t generation);

/*
 * Makes the state agree with the process.  A layout on trial is undone in favour of the kept one,
 * or of the original.  After a swap by somebody else, the kept layout no longer counts as in use.
 */
MUST_CHECK bool relayout_settle(struct loop *loop);
