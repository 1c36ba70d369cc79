/* Brings a generation into the running target.  Nothing jumps to it yet. */
#pragma once

#include "ocolos-swap/generation.h"
#include "ocolos-swap/module.h"
#include "ocolos-swap/store.h"

/* Whether the process has the means to load one.  Touches nothing. */
MUST_CHECK bool load_check(const struct target *target);

MUST_CHECK bool load_generation(struct target *target, const struct store *store,
				const struct generation *generation, bool huge,
				struct module **ret);
