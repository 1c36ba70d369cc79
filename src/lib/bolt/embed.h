/*
 * The note that lets a BOLTed file stand alone: a copy of its original, less what translation does
 * not read.  batrev(1) gives the format.
 */
#pragma once

#include <stdio.h>

#include "lib/elf/image.h"

#define EMBED_SECTION ".note.ocolos.original"

enum { EMBED_VERSION = 1 };

/* The most that a note may decompress to. */
#define EMBED_LIMIT (UINT64_C(2) << 30)

static inline bool
image_has_embedded(const struct image *image)
{
	return image_section_by_name(image, EMBED_SECTION) != NULL;
}

/* Writes `bolted` with a note that holds `original`, in place of any that it has. */
MUST_CHECK bool embed_write(const struct image *bolted, const struct image *original, FILE *stream);

/* Opens the original in a BOLTed file's note, under the path that it had. */
MUST_CHECK bool embed_read(const struct image *bolted, struct image *ret);

/* The same from the note's descriptor and the bytes of the file that carries it. */
MUST_CHECK bool embed_parse(struct bytes descriptor, struct bytes carrier, struct image *ret);
