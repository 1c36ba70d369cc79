/*
 * Sums fdata files in a second thread, while the caller reads others.  It is only a short cut:
 * if it meets anything but sound fdata it gives up, and the caller reads those files after all.
 */
#pragma once

#include "lib/fdata/fdata.h"

struct source {
	const char *path; /* NULL for standard input */
	double weight;
};

struct lane;

/* NULL if there are none, or if some are not regular files and so could not be read again. */
struct lane *lane_start(const struct source *sources, size_t count);

/* Waits for the lane and frees it.  Returns its sum, to be destroyed, or NULL if it gave up. */
struct fdata *lane_finish(struct lane *lane);
