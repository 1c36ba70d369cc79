/* Writes a generation as an ELF shared object that is already linked for its address. */
#pragma once

#include "lib/generation/generation.h"

/*
 * How much of the file is mapped, from its start.  Offsets in it equal distances in memory, and
 * nothing in it is ever written.
 */
uint64_t generation_mapped_size(const struct generation *generation, bool huge);
