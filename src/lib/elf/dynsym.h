/* What an image exports, found as the dynamic linker finds it, so that it needs no sections. */
#pragma once

#include "lib/elf/image.h"

/*
 * The link-time address of the exported function of that name, in its default version; or 0.  An
 * IFUNC does not count.  `bias` is for an image that was copied from memory, where the dynamic
 * linker has added it to the dynamic section; it does no harm to one from a file.
 */
uint64_t dynsym_find_function(const struct image *image, uint64_t bias, const char *name);
