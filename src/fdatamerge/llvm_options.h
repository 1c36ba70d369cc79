/* Options in LLVM's syntax: one dash or two, a value after = or a blank, and @FILE for more. */
#pragma once

#include "lib/base/vec.h"

struct llvm_option {
	const char *name; /* NULL ends a table */
	enum { TAKES_FLAG, TAKES_VALUE } takes;
	int id;
};

/* A command line that can grow.  getopt's optind says which argument is next. */
struct arguments {
	VEC(char *) list;
	VEC(char *) owned;
	size_t files_read;
};

void arguments_init(struct arguments *arguments, int argc, char **argv);
void arguments_deinit(struct arguments *arguments);

/* Keeps a string from malloc() for as long as the arguments live, and returns it. */
char *arguments_own(struct arguments *arguments, char *text);

/* The next argument, or NULL.  An @FILE is replaced first, unless a file has that very name. */
const char *arguments_peek(struct arguments *arguments);

/*
 * If the next argument is in the table, consumes it and returns its id; else 0.  As with getopt,
 * the value is in optarg.  That of a flag is NULL if it is turned off, as by -flag=false.
 */
int take_llvm_option(struct arguments *arguments, const struct llvm_option *table);
