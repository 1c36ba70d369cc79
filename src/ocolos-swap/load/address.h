/* Chooses the address of a new generation. */
#pragma once

#include "lib/generation/generation.h"
#include "ocolos-swap/process/process.h"

/* Fails if no free range is in reach of the executable. */
MUST_CHECK bool place_generation(const struct process *process, const struct generation *generation,
				 bool huge, struct placement *ret);
