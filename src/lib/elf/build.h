/*
 * A build: one ELF file's loaded contents.  The file that a distribution ships, the unstripped one
 * and a copy from elfrecover are the same build.  BOLT's output is another.
 */
#pragma once

#include "lib/elf/image.h"

/*
 * The build-id in hexadecimal or, lacking one, "h" and a hash of the segments, which reads the
 * whole file.  It is fit for a file name: build_identity(image).text.
 */
struct build_id_text build_identity(const struct image *image);

/* By their build-ids if both have one, else by their segments. */
bool images_are_same_build(const struct image *a, const struct image *b);

/* Whether they load the same bytes at the same addresses, but for the headers that strip edits. */
bool images_have_same_segments(const struct image *a, const struct image *b);

/*
 * What is added to the image's link-time addresses, given an executable mapping of it: `length`
 * bytes of the file from `offset` on lie at `start`.  False, with no failure recorded, if they hold
 * no code.
 */
MUST_CHECK bool image_bias_of_mapping(const struct image *image, uint64_t start, uint64_t length,
				      uint64_t offset, uint64_t *ret);
