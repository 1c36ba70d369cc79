/* The options of llvm-bolt whose output can replace the code of a running process. */
#pragma once

#include <stdio.h>

#include "lib/bolt/layout.h"
#include "lib/generation/movability.h"

/* Checks the command line that llvm-bolt recorded in its output against the safe options. */
MUST_CHECK bool bolt_options_check(const struct image *bolted);

/* What is known of a run of llvm-bolt.  All zeros suit any. */
struct bolt_use {
	unsigned release;        /* at least this one; 19 if it is 0 */
	bool tries_transactions; /* its output is not started unless bolt_broke_transaction() says
				    no */
};

/* Prints the options to use for the program, one a line, free of blanks. */
MUST_CHECK bool bolt_options_print_for(struct program *program, struct bolt_use use, FILE *out);

/* Whether those options may tell BOLT to skip the function, and for what reason. */
enum obstacle bolt_options_skip(const struct movability *movability,
				const struct function *function, struct bolt_use use);

/*
 * Whether BOLT moved a function that those options could not afford to name.  A generation drops
 * such a copy, but the BOLTed file would run it if it were started.  True if that cannot be told.
 */
bool bolt_moved_too_much(const struct layout *bolted);

/* Whether it has a wrong copy of a function with a hardware transaction.  The same holds for that.
 */
bool bolt_broke_transaction(const struct layout *bolted);
