/* Brings a profile to its final form, which depends on its sums alone. */
#pragma once

#include "lib/base/vec.h"
#include "lib/fdata/sums.h"

struct program;

struct renaming {
	const char *name; /* first, for fdata_compare_names() */
	uint32_t old_index;
};

/* A profile in its final form: one spelling a name, and everything in order. */
struct fdata_ordered {
	const struct fdata *fdata;
	VEC(const char *) names;   /* ascending; the profile or the program owns them */
	VEC(struct fdata_sum) run; /* see fdata_ordered_fetch() */

	VEC(struct renaming) renamings; /* ascending */
	VEC(size_t) first_renamings;    /* of each name, and then the end */
	uint32_t *new_indices;          /* of the profile's names */
};

MUST_CHECK bool fdata_ordered_init(struct fdata_ordered *ordered, const struct fdata *fdata,
				   struct program *program);
void fdata_ordered_deinit(struct fdata_ordered *ordered);

/* Fills the run with the sums that start from one name: ascending, none that rounds to nothing. */
MUST_CHECK bool fdata_ordered_fetch(struct fdata_ordered *ordered, enum fdata_kind kind,
				    size_t name_index);

/* Fails if a local name is spelt in both ways among the names of these profiles. */
MUST_CHECK bool fdata_check_spellings(const struct fdata_ordered *profiles, size_t count);

/* For qsort() of pointers to strings. */
int fdata_compare_names(const void *a, const void *b);
