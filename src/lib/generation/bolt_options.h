/* The options of llvm-bolt whose output can replace the code of a running process. */
#pragma once

#include <stdio.h>

#include "lib/bolt/program.h"

/* Checks the command line that llvm-bolt recorded in its output against the safe options. */
MUST_CHECK bool bolt_options_check(const struct image *bolted);

/* Prints the options to use for the program, one a line, free of blanks and shell patterns. */
MUST_CHECK bool bolt_options_print(struct program *program, FILE *out);
