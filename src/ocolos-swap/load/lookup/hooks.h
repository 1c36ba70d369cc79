/* The functions of the C library that get a jump to ocolos-lookup.so, for good. */
#pragma once

#include "ocolos-swap/load/lookup/registry.h"
#include "ocolos-swap/process/process.h"

struct hooks {
	const struct object *libc;
	uint64_t sites[HOOK_COUNT]; /* where the jumps go; 0 for a function that it lacks */
};

/*
 * Fails if an unwinder could not be told of generations.  `first_link` is the head of the dynamic
 * linker's list, or 0.
 */
MUST_CHECK bool hooks_find(struct hooks *hooks, const struct process *process, uint64_t first_link);

/*
 * Writes the jumps that are missing, with all threads stopped.  The library's registry must be
 * filled in already, but for the trampolines.
 */
MUST_CHECK bool hooks_install(const struct hooks *hooks, struct process *process,
			      const struct object *library);
