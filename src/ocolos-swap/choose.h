/* Which object of a process the command line means. */
#pragma once

#include "ocolos-swap/process/process.h"

/* The one that a BOLTed file was made from.  `original` is the path of BOLT's input, or NULL. */
MUST_CHECK bool choose_by_bolted(struct process *process, const struct image *bolted,
				 const char *original, struct object **ret);

/* The one with this path or file name.  A library's version may be cut short, as in its soname. */
MUST_CHECK bool choose_by_name(const struct process *process, const char *name,
			       struct object **ret);
