/* Writes a generation as an ELF shared object that is already linked for its address. */
#pragma once

#include "lib/generation/generation.h"

/*
 * How much of the file is mapped, from its start.  Offsets in it equal distances in memory, and
 * nothing in it is ever written.
 */
uint64_t generation_mapped_size(const struct generation *generation, bool huge);

/* The same for a file that has been written; 0 if it is no generation. */
uint64_t generation_file_mapped_size(const struct image *file);

/* Whether the file has the hash that its build-id states, which a crash of the host can undo. */
bool generation_file_is_whole(const struct image *file);
