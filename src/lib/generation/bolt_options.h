/* The options of llvm-bolt whose output can replace the code of a running process. */
#pragma once

#include <stdio.h>

#include "lib/bolt/layout.h"
#include "lib/generation/movability.h"

/* Checks the command line that llvm-bolt recorded in its output against the safe options. */
MUST_CHECK bool bolt_options_check(const struct image *bolted);

/*
 * Prints the options to use for the program, one a line, free of blanks.  They suit every release
 * of llvm-bolt from 19 on, or from `release` on if that is not 0.
 */
MUST_CHECK bool bolt_options_print_for(struct program *program, unsigned release, FILE *out);

/* Whether those options may tell BOLT to skip the function, and for what reason. */
enum obstacle bolt_options_skip(const struct movability *movability,
				const struct function *function, unsigned release);

/*
 * Whether BOLT moved a function that those options could not afford to name.  A generation drops
 * such a copy, but the BOLTed file would run it if it were started.  True if that cannot be told.
 */
bool bolt_moved_too_much(const struct layout *bolted);
