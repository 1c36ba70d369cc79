/* A build as mapped into one process: its executable, a library, or a generation of either. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/bolt/layout.h"
#include "lib/generation/patch_table.h"
#include "lib/proc/maps.h"

enum object_role {
	OBJECT_OTHER,
	OBJECT_PROGRAM,
	OBJECT_GENERATION,
	OBJECT_LIBC,
	OBJECT_LOADER,   /* the dynamic linker */
	OBJECT_LOOKUP,   /* ours, which tells unwinders of generations */
	OBJECT_UNWINDER, /* the library that throws exceptions */
};

struct object_list {
	struct object **items;
	size_t count, capacity;
};

struct object {
	pid_t pid;
	struct mapping mapping;    /* one that leads to its file; owns its path */
	struct address_range code; /* all of it, at run time, though some be anonymous memory */
	enum object_role role;
	uint64_t bias; /* run-time less link-time address */

	const struct image *image; /* the mapped file, maybe stripped; NULL if it is no ELF file */
	bool is_copy;              /* the file is out of reach, so the image was read from memory */
	struct program *original;  /* NULL until object_open_original() */
	struct object_list generations; /* ascending by number */

	Dwarf_CFI *cfi;     /* may be NULL */
	struct table rules; /* unwind.c's cache */

	/* Of a generation.  One whose file is lost has no owner, patch table or layout. */
	struct object *owner; /* NULL too once that has been unloaded */
	unsigned number;
	bool has_patches;
	struct patch_table patches;
	enum { LAYOUT_UNREAD, LAYOUT_READ, LAYOUT_UNREADABLE } layout_state;
	struct layout layout;

	/* object.c's own. */
	struct image own_image;
	struct program outline;
	uint64_t owner_bias;
	struct bytes owner_build_id;
};

/* An object with no image yet, whose code is that of the mapping. */
struct object *object_create(pid_t pid, const struct mapping *mapping);
void object_destroy(struct object *object);

/* Takes over the image, and finds the object's role from it unless it has one. */
void object_set_image(struct object *object, struct image *image, uint64_t bias);

/* Opens the mapped file once more. */
MUST_CHECK bool object_open_file(const struct object *object, struct image *ret);

static inline const char *
object_path(const struct object *object)
{
	return object->image ? object->image->path : object->mapping.path;
}

/* Not a generation, the vDSO, or the C library, the dynamic linker and ours, which a swap relies
 * on. */
bool object_may_be_swapped(const struct object *object);

/* Whether a generation was made for this object, where it lies now. */
bool generation_fits(const struct object *generation, const struct object *object);

/*
 * Opens the original, if that is yet to be done: the file at `path` unless that is NULL, else the
 * mapped file if it will do, else the one that `derived` was made from, which is a BOLTed file or a
 * generation.  It must be the object's build.  This is slow for a large program.
 */
MUST_CHECK bool object_open_original(struct object *object, const struct image *derived,
				     const char *path);

/* The file whose bytes the object's code would equal had nobody written to it; or NULL. */
const struct image *object_pristine(const struct object *object);

/*
 * Reads a generation's layout if that is yet to be tried.  It needs no original, and its functions
 * have no names.  Too slow while a thread is held.
 */
bool generation_read_layout(struct object *generation);

/* The run-time address of a function that a library exports, or 0. */
uint64_t object_export(const struct object *object, const char *name);
