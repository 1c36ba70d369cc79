/* Sums fdata files on every processor.  Sums are exact, so the result does not depend on how. */
#pragma once

#include "fdatamerge/source.h"
#include "lib/fdata/fdata.h"

/*
 * Returns a new profile with the sum of the sources that it has marked as merged.  It is only a
 * short cut: it leaves whatever is not fdata in a regular file, and after any failure it leaves
 * everything, so that the caller meets the same failure in the order of the command line.
 */
struct fdata *merge_in_threads(struct source *sources, size_t count);
