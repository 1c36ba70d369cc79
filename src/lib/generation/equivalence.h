/*
 * A check of BOLT's work.  BOLT can silently part code that must stay together, such as xbegin and
 * the block after it.  Movability finds the cases that we know of; this finds the others.
 */
#pragma once

#include "lib/bolt/layout.h"

/*
 * Whether a moved function runs the same kinds of instruction as its original, in the same order
 * and under the same conditions, from its entry and from each block that BAT lists.  Direct jumps
 * and nops do not count.
 */
bool layouts_are_equivalent(const struct layout *layout, const struct function *function);

/*
 * Where the block that starts at `label` in such a function went; false if BAT does not say.  The
 * pair is among those that the check has compared.
 */
bool equivalent_label(const struct layout *layout, const struct function *function, uint64_t label,
		      uint64_t *ret);
