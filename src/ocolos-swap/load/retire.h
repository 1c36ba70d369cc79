/*
 * An old generation is never unmapped: a jump buffer, a coroutine or an exception may still lead
 * into it.  Its pages are given back instead, and come in from its file if they are ever needed.
 */
#pragma once

#include "ocolos-swap/process/object.h"

/* How many bytes of the object the process has in memory. */
uint64_t resident_bytes(const struct process *process, const struct object *object);

/* Gives back the pages of each generation but `active`, which may be NULL. */
MUST_CHECK bool retire_generations(struct process *process, const struct object *active);
