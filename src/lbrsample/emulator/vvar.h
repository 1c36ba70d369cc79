/*
 * The kernel's clock pages, which clock_gettime() reads through the vDSO.  No process can read
 * another's, but ours hold the same data, and so stand in for the target's.
 */
#pragma once

#include "lib/proc/maps.h"

struct vvar_range {
	uint64_t start, end;
};

struct vvar {
	struct vvar_range ours, theirs;
	int pipe[2];
};

void vvar_init(struct vvar *vvar);
void vvar_deinit(struct vvar *vvar);

/* Finds the pages among the mappings of a process. */
struct vvar_range vvar_find_range(const struct maps *maps);

/* Reads up to a page at the target's `address`; false if no clock page is there. */
bool vvar_read(const struct vvar *vvar, uint64_t address, void *ret, size_t size);
