/* Brings a generation into the running target.  Nothing jumps to it yet. */
#pragma once

#include "lib/generation/generation.h"
#include "ocolos-swap/load/store.h"
#include "ocolos-swap/process/object.h"

/* Whether the process has the means to load one.  Touches nothing. */
MUST_CHECK bool load_check(const struct process *process);

MUST_CHECK bool load_generation(struct process *process, const struct store *store,
				const struct generation *generation, bool huge,
				struct object **ret);
