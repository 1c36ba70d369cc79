/* YAML holds BOLT's own hashes of the blocks, so llvm-bolt makes it, from our fdata. */
#pragma once

#include "fdatamerge/command_line.h"
#include "lib/base/buffer.h"
#include "lib/fdata/fdata.h"

/* Appends the YAML to `ret`.  `program` is the original, or NULL if it is not known. */
MUST_CHECK bool convert_to_yaml(const struct command_line *command, struct fdata *fdata,
				struct program *program, struct buffer *ret);
