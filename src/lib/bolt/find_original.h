/* Finding the original that a BOLTed file or a generation was made from. */
#pragma once

#include "lib/bolt/program.h"

/* Opens an original, or the one that is embedded in the BOLTed file at `path`. */
MUST_CHECK bool original_open(struct program *program, const char *path);

/*
 * Opens the embedded original if there is one.  Otherwise it tries the path in a generation's note,
 * the files on BOLT's recorded command line and the name without ".bolt", and takes the first that
 * `derived` was made from.
 */
MUST_CHECK bool original_find(struct program *program, const struct image *derived,
			      bool ignore_build_id);
