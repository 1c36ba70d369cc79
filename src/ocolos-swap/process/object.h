/* The pieces of code in the target: its executable, its generations and its libraries. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/bolt/layout.h"
#include "lib/generation/patch_table.h"
#include "ocolos-swap/process/process.h"

enum object_role {
	OBJECT_OTHER,
	OBJECT_PROGRAM,
	OBJECT_GENERATION,
	OBJECT_LIBC,
	OBJECT_LOADER,    /* the dynamic linker */
	OBJECT_ALLOCATOR, /* a library other than libc that defines malloc */
	OBJECT_UNWINDER,  /* the library that throws exceptions */
};

/* One executable mapping. */
struct object {
	struct mapping mapping; /* owns its path */
	enum object_role role;
	const struct image *image; /* NULL if it is no ELF file */
	uint64_t bias;
	Dwarf_CFI *cfi;     /* may be NULL */
	struct table rules; /* unwind.c's cache */
	struct image own_image;

	/* Of a generation.  One whose file is lost has no plan and gets no layout. */
	unsigned number;
	bool has_patches;
	struct patch_table patches;
	enum { LAYOUT_UNREAD, LAYOUT_READ, LAYOUT_UNREADABLE } layout_state;
	struct layout layout;
};

/* Reads the mappings again.  Pointers to objects that are still mapped stay valid. */
MUST_CHECK bool objects_update(struct process *process);
void objects_deinit(struct process *process);

/* NULL if there is none. */
struct object *object_containing(const struct process *process, uint64_t address);

/* Reads a generation's layout if that is yet to be tried.  Too slow while a thread is held. */
bool object_read_layout(const struct process *process, struct object *object);

/* The original of the function at a run-time address, if it is the program's and known; or NULL. */
const struct function *object_function(const struct process *process, const struct object *object,
				       uint64_t address);

/* The run-time address of a function that a library exports, or 0. */
uint64_t object_export(const struct object *object, const char *name);
