/* Chooses the address of a new generation. */
#pragma once

#include "ocolos-swap/generation.h"
#include "ocolos-swap/target.h"

/* Fails if no free range is in reach of the executable. */
MUST_CHECK bool place_generation(const struct target *target, const struct generation *generation,
				 bool huge, struct placement *ret);
