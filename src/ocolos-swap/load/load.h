/*
 * Brings a generation into the running target and makes it known to unwinders, dladdr() and
 * debuggers.  Nothing jumps to it yet.  None of the target's own code is run for this.
 */
#pragma once

#include "ocolos-swap/process/process.h"

struct load_options {
	const char *store;    /* NULL for the default */
	const char *original; /* NULL to look for it */
	bool huge_pages;
	bool ignore_seccomp;
};

/* Whether the process could load some generation; a failure lists each obstacle. */
MUST_CHECK bool load_check_process(struct process *process, const struct load_options *options);

/* Whether it could load this one: all of load_generation() but what would change something. */
MUST_CHECK bool load_check(struct process *process, struct object *object,
			   const struct image *bolted, const struct load_options *options);

/*
 * Gives the object's generation for a BOLTed file: the one that is loaded already, else the file
 * that was made for another process with the object at the same address, and only else a new one,
 * which takes the original and the analysis.
 */
MUST_CHECK bool load_generation(struct process *process, struct object *object,
				const struct image *bolted, const struct load_options *options,
				struct object **ret);
