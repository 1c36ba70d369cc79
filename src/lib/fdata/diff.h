/* How alike two profiles are.  Each is first scaled so that its counts add up to 1. */
#pragma once

#include "lib/base/vec.h"
#include "lib/fdata/fdata.h"

struct function_change {
	const char *name; /* the profiles or the program own it */
	double change;    /* its part of 1 - overlap */
	double shares[2]; /* of each profile's counts */
};

struct fdata_diff {
	double overlap;          /* the sum over all records of the smaller of their two shares */
	double function_overlap; /* the same over whole functions */
	/* The mean overlap of two profiles of these sizes, were each count an independent draw. */
	double expected_overlap;
	VEC(struct function_change) changes; /* those that changed, the greatest first */
};

/*
 * Memory records take no part.  `program` is as for fdata_write().  Fails if either profile is
 * empty, or if only one is no_lbr.  Call fdata_diff_deinit() after a failure too.
 */
MUST_CHECK bool fdata_diff_init(struct fdata_diff *diff, const struct fdata *a,
				const struct fdata *b, struct program *program);
void fdata_diff_deinit(struct fdata_diff *diff);
