/*
 * An old generation is never unmapped: a jump buffer, a coroutine or an exception may still lead
 * into it.  Its pages are given back instead, and come in from its file if they are ever needed.
 */
#pragma once

#include "ocolos-swap/process/process.h"

/* How many bytes of the generation the process has in memory. */
uint64_t resident_bytes(const struct process *process, const struct object *generation);

/* Gives back the pages of the object's generations, or with NULL of all, but for `active`. */
MUST_CHECK bool retire_generations(struct process *process, const struct object *object,
				   const struct object *active);
