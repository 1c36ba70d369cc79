/* What can be done with a generation's file alone, without the files that it was made from. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/elf/image.h"

enum { GENERATION_ID_BYTES = 20 };

/* Fills in the build-id at this offset of a finished file: a hash of all the rest. */
void generation_file_seal(struct buffer *file, size_t id_offset);

/* Whether the file has the hash that its build-id states, which a crash of the host can undo. */
bool generation_file_is_whole(const struct image *file);

/* How much of it is mapped, from its start; 0 if it is no generation. */
uint64_t generation_file_mapped_size(const struct image *file);

/*
 * Makes `out` the generation for an original that is loaded `distance` bytes further on, modulo
 * 2^64.  It must be mapped as much further on itself.  Only a position-independent original can
 * be, and the new code for that holds no absolute address, so just the file's tables change.
 */
MUST_CHECK bool generation_file_shift(const struct image *file, uint64_t distance,
				      struct buffer *out);
