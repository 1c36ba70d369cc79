/* Brings a profile to its final form, which depends on its sums alone. */
#pragma once

#include "lib/base/vec.h"
#include "lib/fdata/sums.h"

struct program;

/* A profile in its final form: one spelling a name, and everything in order. */
struct fdata_ordered {
	VEC(const char *) names; /* ascending; the profile or the program owns them */
	VEC(struct fdata_sum) sums[FDATA_KINDS]; /* ascending, none that rounds to nothing */
};

MUST_CHECK bool fdata_ordered_init(struct fdata_ordered *ordered, const struct fdata *fdata,
				   struct program *program);
void fdata_ordered_deinit(struct fdata_ordered *ordered);

/* Fails if a local name is spelt in both ways among the names of these profiles. */
MUST_CHECK bool fdata_check_spellings(const struct fdata_ordered *profiles, size_t count);

/* For qsort() of pointers to strings. */
int fdata_compare_names(const void *a, const void *b);
