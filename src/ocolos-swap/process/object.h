/* The pieces of code in the target: its executable, its generations and its libraries. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/layout.h"
#include "ocolos-swap/plan.h"
#include "ocolos-swap/target.h"

enum module_role {
	MODULE_OTHER,
	MODULE_PROGRAM,
	MODULE_GENERATION,
	MODULE_LIBC,
	MODULE_LOADER,    /* the dynamic linker */
	MODULE_ALLOCATOR, /* a library other than libc that defines malloc */
	MODULE_UNWINDER,  /* the library that throws exceptions */
};

/* One executable mapping. */
struct module {
	struct mapping mapping; /* owns its path */
	enum module_role role;
	const struct image *image; /* NULL if it is no ELF file */
	uint64_t bias;
	Dwarf_CFI *cfi;     /* may be NULL */
	struct table rules; /* unwind.c's cache */
	struct image own_image;

	/* Of a generation.  One whose file is lost has no plan and gets no layout. */
	unsigned number;
	bool has_plan;
	struct plan plan;
	enum { LAYOUT_UNREAD, LAYOUT_READ, LAYOUT_UNREADABLE } layout_state;
	struct layout layout;
};

/* Reads the mappings again.  Pointers to modules that are still mapped stay valid. */
MUST_CHECK bool modules_update(struct target *target);
void modules_deinit(struct target *target);

/* NULL if there is none. */
struct module *module_containing(const struct target *target, uint64_t address);

/* Reads a generation's layout if that is yet to be tried.  Too slow while a thread is held. */
bool module_read_layout(const struct target *target, struct module *module);

/* The original of the function at a run-time address, if it is the program's and known; or NULL. */
const struct function *module_function(const struct target *target, const struct module *module,
				       uint64_t address);

/* The run-time address of a function that a library exports, or 0. */
uint64_t module_export(const struct module *module, const char *name);
