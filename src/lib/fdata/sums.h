/* What a profile consists of.  Only lib/fdata sees inside. */
#pragma once

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/fdata/count.h"

enum fdata_kind { FDATA_BRANCH, FDATA_SAMPLE, FDATA_MEMORY, FDATA_KINDS };

/* A name's index, doubled, plus one if it is a symbol's.  A sample's `to` is all zeros. */
struct fdata_key {
	uint32_t from, to;
	uint64_t from_offset, to_offset;
};

static inline uint32_t
fdata_place(uint32_t name_index, bool is_symbol)
{
	return name_index << 1 | is_symbol;
}

static inline uint32_t
fdata_renumber(uint32_t place, const uint32_t *new_indices)
{
	return fdata_place(new_indices[place >> 1], place & 1);
}

struct fdata_sum {
	struct fdata_key key;
	fine_count count, mispredicts;
};

struct fdata_name {
	struct text_key key;
	char *text;       /* not escaped */
	bool from_bolted; /* it was read under a boltedcollection header */
};

struct fdata {
	struct table names;             /* of fdata_name */
	struct table events;            /* of fdata_name */
	struct table sums[FDATA_KINDS]; /* of fdata_sum */
	bool has_branches, no_lbr, bolted;
};

/* The index of a name in a table of fdata_name, to which it is added if it is new. */
uint32_t fdata_intern(struct table *names, struct text name);
void fdata_names_deinit(struct table *names);

/* Fails if the profile already holds the other of FDATA_BRANCH and FDATA_SAMPLE. */
MUST_CHECK bool fdata_expect(struct fdata *fdata, enum fdata_kind kind);

static inline MUST_CHECK bool
fdata_accumulate(struct fdata_sum *sum, fine_count mispredicts, fine_count count)
{
	return fine_add(&sum->mispredicts, mispredicts) && fine_add(&sum->count, count);
}

static inline MUST_CHECK bool
fdata_add(struct fdata *fdata, enum fdata_kind kind, const struct fdata_key *key,
	  uint64_t mispredicts, uint64_t count, uint64_t fine_weight)
{
	return fdata_accumulate(table_get(&fdata->sums[kind], struct fdata_sum, key),
				(fine_count)mispredicts * fine_weight,
				(fine_count)count * fine_weight);
}
