/* The names that a file, or some debug file of it, still knows. */
#pragma once

#include <elfutils/libdwfl.h>

#include "lib/base/table.h"
#include "lib/elf/symbols.h"

struct name_options {
	const char *debug_file; /* NULL: search for one */
	const char *debug_dir;  /* the root of the system's debug files */
};

struct names {
	/* Defined symbols in their table's order, with the file's own section indices. */
	struct symbols symbols;
	char *source; /* for people */
	size_t capacity;
	struct table known;
	struct image debug_image;
	char *search_path;
	Dwfl_Callbacks callbacks;
	Dwfl *session;
};

/* It must not be moved, and the image must outlive it.  After a failure, call names_deinit(). */
MUST_CHECK bool names_find(struct names *names, const struct image *image,
			   const struct name_options *options);
void names_deinit(struct names *names);
