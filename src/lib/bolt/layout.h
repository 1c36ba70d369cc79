/*
 * One arrangement of a program's code: a BOLTed file or a generation, joined to its original by
 * BAT and the function map.  Addresses are link-time ones, each in its own file.
 */
#pragma once

#include "lib/bolt/bat.h"
#include "lib/bolt/program.h"

/* The code of one BAT table: a moved function's hot part, or one of its cold parts. */
struct fragment {
	uint64_t address, size;
	const struct bat_table *table;
	const struct function *function; /* the original that the table's input offsets refer to */
	const struct fragment *next;     /* of the same function; the hot part comes first */
};

struct layout {
	struct image image;
	const struct program *program;
	struct bat bat;
	VEC(struct fragment) fragments; /* ascending, none empty */
	/* Parallel to the program's functions: the hot part, or NULL if BOLT left it alone. */
	const struct fragment **moved;
	bool is_generation;
	bool overwrites; /* new code lies at old addresses, so only a mapping tells them apart */
};

/*
 * Takes over an open image, on failure too.  The program must outlive the layout.  Fails if the
 * image has no BAT or was made from another program; `ignore_build_id` waives the ids' check.
 */
MUST_CHECK bool layout_init(struct layout *layout, struct image *image,
			    const struct program *program, bool ignore_build_id);
MUST_CHECK bool layout_open(struct layout *layout, const char *path, const struct program *program);
void layout_deinit(struct layout *layout);

/* The first of layout_init()'s checks: whether a BOLTed file or generation comes from `original`.
 */
MUST_CHECK bool layout_check_origin(const struct image *image, const struct image *original,
				    bool ignore_build_id);

/* NULL for an address outside the code that BOLT wrote. */
const struct fragment *fragment_containing(const struct layout *layout, uint64_t address);

/*
 * The hot part of an original function, or NULL if BOLT left it alone.  For a function that ICF
 * folded away, the fragment's `function` is the one that survives.
 */
static inline const struct fragment *
layout_moved(const struct layout *layout, const struct function *function)
{
	return layout->moved[function - layout->program->functions.items];
}

/*
 * A return address in the other layout: just after the counterpart of the call that it follows.
 * These are strict enough to move a live frame.  They fail, recording nothing, unless BAT lists
 * that very call, both sides decode as calls, and it has exactly one counterpart.
 */
bool layout_return_to_original(const struct layout *layout, uint64_t address, uint64_t *ret);
bool layout_return_from_original(const struct layout *layout, uint64_t address, uint64_t *ret);
