/*
 * The note that makes a generation file self-describing.  With it and the file's copy of BOLT's
 * BAT note, the generation's code can be translated with no BOLTed file at hand.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/elf/image.h"

#define GENERATION_SECTION ".note.ocolos.generation"
/* A generation file is called NAME.genN.so, so that it is known even when it is gone. */
#define GENERATION_NAME_MIDDLE ".gen"
#define GENERATION_NAME_END ".so"

enum { GENERATION_VERSION = 1 };

/* One BAT table's code, hot or cold. */
struct generation_fragment {
	uint64_t address; /* in the generation file */
	uint64_t size;
	uint64_t original; /* link-time address of the function that it came from */
};

struct generation_note {
	struct bytes original_build_id;
	const char *original_path;
	uint64_t bat_shift;       /* generation file address less BOLT's address, modulo 2^64 */
	uint64_t executable_bias; /* where the executable lay, as the file's addresses see it */
	VEC(struct generation_fragment) fragments; /* ascending */
};

static inline bool
image_is_generation(const struct image *image)
{
	return image_section_by_name(image, GENERATION_SECTION) != NULL;
}

/* The N in a generation file's name; 0 for any other path. */
unsigned generation_number_of(const char *path);

/* Appends the whole contents of GENERATION_SECTION. */
void generation_note_write(const struct generation_note *note, struct buffer *out);

/* The id and the path point into the descriptor or the image. */
MUST_CHECK bool generation_note_parse(struct generation_note *note, struct bytes descriptor);
MUST_CHECK bool generation_note_read(struct generation_note *note, const struct image *image);
void generation_note_deinit(struct generation_note *note);
