/* What the parts of the fdata code share.  fdata(5) describes the format. */
#pragma once

#include "lib/base/table.h"
#include "lib/base/vec.h"
#include "lib/fdata/fdata.h"

/* A count in billionths, so that weighted sums are exact and their order does not matter. */
typedef unsigned __int128 fine_count;
enum { FINE_ONE = 1000000000 };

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

/* fdata.c */

uint32_t fdata_intern(struct table *names, struct text name);
MUST_CHECK bool fdata_fine_weight(double weight, uint64_t *ret);
/* Fails if the profile already holds the other of FDATA_BRANCH and FDATA_SAMPLE. */
MUST_CHECK bool fdata_expect(struct fdata *fdata, enum fdata_kind kind);
MUST_CHECK bool fdata_add(struct fdata *fdata, enum fdata_kind kind, const struct fdata_key *key,
			  uint64_t mispredicts, uint64_t count, uint64_t fine_weight);
/* Adds to a sum, within the limit. */
MUST_CHECK bool fdata_accumulate(struct fdata_sum *sum, fine_count mispredicts, fine_count count);

static inline uint64_t
fdata_round(fine_count count)
{
	return (uint64_t)((count + FINE_ONE / 2) / FINE_ONE);
}

/* fdata_line.c */

/* Types 0 to 2 are places in branches and samples, 3 to 5 in memory records. */
enum { FDATA_TYPES_OF_A_KIND = 3 };

/* A record as it stands in the text, with its names still escaped. */
struct fdata_written {
	enum fdata_kind kind;
	struct fdata_written_place {
		unsigned type;
		struct text name;
		uint64_t offset;
	} from, to;
	uint64_t mispredicts, count;
};

/*
 * Most records stay in the function of the one before.  So a first name that equals `likely_name`
 * comes back as that very text, and a second that equals the first as the first.
 */
bool fdata_parse_record(struct text line, struct text likely_name, struct fdata_written *ret);
bool fdata_is_header(struct text line, const char *name);
/* An empty line is one too. */
bool fdata_is_comment(struct text line);

/* fdata_order.c */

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
