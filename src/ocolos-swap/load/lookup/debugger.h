/* Where debuggers find the libraries of a process. */
#pragma once

#include "ocolos-swap/load/lookup/registry.h"
#include "ocolos-swap/process/process.h"

enum { CHAINED_NAMESPACES = 2 }; /* the version of struct r_debug that has a `next` */

/* Zeros stand for what the process lacks. */
struct debug_anchor {
	uint64_t entry;               /* the address of DT_DEBUG's value */
	uint64_t address;             /* that value, or else the symbol _r_debug */
	struct debug_namespace first; /* what lies there */
};

MUST_CHECK bool debug_anchor_read(struct debug_anchor *anchor, const struct process *process);

/* The object's link map, as the last of a list.  `name` is the address of its path. */
struct debug_link debug_link_of(const struct object *object, uint64_t name, uint64_t previous);
