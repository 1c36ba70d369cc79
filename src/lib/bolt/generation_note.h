/*
 * The note that makes a generation file self-describing.  With it and the file's copy of BOLT's
 * BAT note, the generation's code can be translated with no BOLTed file at hand.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/elf/image.h"

#define GENERATION_SECTION ".note.ocolos.generation"
#define SOURCE_SECTION ".note.ocolos.source"
/* A generation file is called NAME.genN.so.  The name gives its number, and proves nothing. */
#define GENERATION_NAME_MIDDLE ".gen"
#define GENERATION_NAME_END ".so"

enum { GENERATION_VERSION = 1, SOURCE_VERSION = 1 };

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
	uint64_t executable_bias; /* where the original lay, be it a library */
	VEC(struct generation_fragment) fragments; /* ascending */
	struct bytes table;                        /* the same as they are stored, once parsed */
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

/* All that decides a generation's contents but for where it and its original lie, as a hash. */
struct generation_source {
	uint8_t hash[16];
};

/* It reads the whole BOLTed file.  Any file of the original's build will do as `original`. */
struct generation_source generation_source(const struct image *bolted, const struct image *original,
					   bool huge);

/* Appends the whole contents of SOURCE_SECTION. */
void source_note_write(struct generation_source source, struct buffer *out);

/* Whether the image has that note, in a version that we know, and it names this source. */
bool generation_is_from(const struct image *image, struct generation_source source);
