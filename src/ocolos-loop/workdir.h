/* The loop's directory: choosing it, owning it, and taking up what an earlier loop left there. */
#pragma once

#include "ocolos-loop/loop.h"

/*
 * Makes it the current directory and locks it until loop->directory is closed.  Sets
 * loop->kept_layout and loop->state, and removes what belongs to another build of the program.
 */
MUST_CHECK bool workdir_enter(struct loop *loop);
