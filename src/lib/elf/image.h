/* An x86-64 ELF executable or shared object, checked once so that its parts can be trusted. */
#pragma once

#include <libelf.h>

#include "lib/base/cursor.h"
#include "lib/base/vec.h"

struct address_range {
	uint64_t start, end;
};

struct section {
	const char *name;
	Elf64_Shdr header;
	struct bytes bytes; /* none for SHT_NOBITS; not aligned, so read them with a cursor */
};

struct image {
	char *path;
	struct bytes file;
	Elf64_Ehdr header;
	VEC(Elf64_Phdr) segments;     /* all program headers; their bytes lie inside the file */
	VEC(struct section) sections; /* by section index */
	struct bytes build_id;        /* may be empty */
	Elf *elf;
	bool mapped;
};

/* After a failure, as after all zeros, the image may be given to image_deinit(). */
MUST_CHECK bool image_open(struct image *image, const char *path);
/* Reads `fd`, which stays the caller's; `path` is for messages. */
MUST_CHECK bool image_open_fd(struct image *image, int fd, const char *path);
/* Takes over `data`, which came from malloc(). */
MUST_CHECK bool image_adopt(struct image *image, void *data, size_t size, const char *path);
void image_deinit(struct image *image);

static inline bool
image_is_pie(const struct image *image)
{
	return image->header.e_type == ET_DYN;
}

static inline bool
segment_is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz;
}

/* Whether it is a program rather than a shared library. */
bool image_is_executable(const struct image *image);

/* Whether it is what strip took out of a file: symbols with no code. */
bool image_is_debug_file(const struct image *image);

/* These return NULL if there is none. */
const struct section *image_section_by_name(const struct image *image, const char *name);
const struct section *image_section_by_type(const struct image *image, uint32_t type);
const struct section *image_section_containing(const struct image *image, uint64_t address);
const Elf64_Phdr *image_segment_by_type(const struct image *image, uint32_t type);
const Elf64_Phdr *image_segment_containing(const struct image *image, uint64_t address);
/* Whether nothing writes there once the program runs. */
bool image_stays_read_only(const struct image *image, uint64_t address, uint64_t size);

/* The file's bytes from a link-time address to the end of its segment; none if it is not loaded. */
struct bytes image_bytes_at(const struct image *image, uint64_t address);

/* The descriptor of the note that starts the named section; false if there is no such section. */
MUST_CHECK bool image_note(const struct image *image, const char *section_name, struct bytes *ret);

/* The string at `offset` of the string table with that section index; "" if it is out of bounds. */
const char *image_string(const struct image *image, size_t section_index, uint64_t offset);

/* The value of the first dynamic entry with this tag; false if there is none. */
bool image_dynamic(const struct image *image, int64_t tag, uint64_t *ret);

/* `size` bytes from a link-time address; a bad cursor if the file has not that many there. */
struct cursor image_range(const struct image *image, uint64_t address, uint64_t size);

/* Gives back the memory of the pages read so far; they are read again on demand. */
void image_release_pages(const struct image *image);

/* A build-id in hexadecimal, or "none", for messages: build_id_text(id).text. */
struct build_id_text {
	char text[2 * 32 + 1];
};
struct build_id_text build_id_text(struct bytes id);
