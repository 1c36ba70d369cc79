/* What a profile consists of.  Only lib/fdata sees inside. */
#pragma once

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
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
	uint32_t next; /* the number of the next sum that starts from its name, or 0 */
	fine_count count, mispredicts;
};

/* The sums that start from one name.  A sum's number is its index in the list plus one. */
struct sum_index {
	uint32_t *slots; /* numbers, or 0 */
	uint32_t mask, count, first, last;
};

/*
 * A profile lists a function's records together.  With a small hash table for each function, a
 * look-up finds in the cache what those before it brought there; in one large table it would not.
 */
struct fdata_sums {
	VEC(struct fdata_sum) list;
	VEC(struct sum_index) by_name; /* of the first place */
};

struct fdata_name {
	struct text_key key;
	char *text;       /* not escaped */
	bool is_plain;    /* it is spelt with no escapes */
	bool from_bolted; /* it was read under a boltedcollection header */
};

struct fdata {
	struct table names;  /* of fdata_name */
	struct table events; /* of fdata_name */
	struct fdata_sums sums[FDATA_KINDS];
	bool has_branches, no_lbr, bolted;
};

/* Whether it has no blank, control character or backslash. */
bool fdata_name_is_plain(struct text name);

/* The index of a name in a table of fdata_name, to which it is added if it is new. */
uint32_t fdata_intern(struct table *names, struct text name);
void fdata_names_deinit(struct table *names);

/* Fails if the profile already holds the other of FDATA_BRANCH and FDATA_SAMPLE. */
MUST_CHECK bool fdata_expect(struct fdata *fdata, enum fdata_kind kind);

void fdata_sums_deinit(struct fdata_sums *sums);

/* Use fdata_sum_of(). */
struct fdata_sum *fdata_sums_append(struct fdata_sums *sums, struct fdata_key key);

static inline uint32_t
fdata_key_hash(struct fdata_key key)
{
	const uint64_t words[] = {key.from_offset << 1 | (key.from & 1),
				  (key.to_offset << 32 | key.to_offset >> 32) ^ key.to};

	return table_hash(&words);
}

/* NULL if no sum starts from that name. */
static inline const struct sum_index *
fdata_sum_index(const struct fdata_sums *sums, size_t name)
{
	return name < sums->by_name.count && sums->by_name.items[name].count
		       ? &sums->by_name.items[name]
		       : NULL;
}

/* As with a table: prefetch the slots of many keys, then their sums, and only then use them. */
static inline __attribute__((always_inline)) void
fdata_prefetch_slot(const struct fdata_sums *sums, struct fdata_key key)
{
	const struct sum_index *const index = fdata_sum_index(sums, key.from >> 1);

	if (index)
		__builtin_prefetch(&index->slots[fdata_key_hash(key) & index->mask]);
}

static inline __attribute__((always_inline)) void
fdata_prefetch_sum(const struct fdata_sums *sums, struct fdata_key key)
{
	const struct sum_index *const index = fdata_sum_index(sums, key.from >> 1);
	const uint32_t number = index ? index->slots[fdata_key_hash(key) & index->mask] : 0;

	if (number) {
		__builtin_prefetch(&sums->list.items[number - 1].key);
		__builtin_prefetch(&sums->list.items[number - 1].mispredicts);
	}
}

/* A key's sum, which starts at zero.  It is valid until the next call. */
static inline struct fdata_sum *
fdata_sum_of(struct fdata_sums *sums, struct fdata_key key)
{
	const struct sum_index *const index = fdata_sum_index(sums, key.from >> 1);

	if (index) {
		for (uint32_t slot = fdata_key_hash(key), number;
		     (number = index->slots[slot & index->mask]); slot++) {
			struct fdata_sum *const sum = &sums->list.items[number - 1];

			if (sum->key.from_offset == key.from_offset && sum->key.to == key.to &&
			    sum->key.to_offset == key.to_offset && sum->key.from == key.from)
				return sum;
		}
	}
	return fdata_sums_append(sums, key);
}

static inline MUST_CHECK bool
fdata_accumulate(struct fdata_sum *sum, fine_count mispredicts, fine_count count)
{
	return fine_add(&sum->mispredicts, mispredicts) && fine_add(&sum->count, count);
}

static inline MUST_CHECK bool
fdata_add(struct fdata *fdata, enum fdata_kind kind, struct fdata_key key, uint64_t mispredicts,
	  uint64_t count, uint64_t fine_weight)
{
	return fdata_accumulate(fdata_sum_of(&fdata->sums[kind], key),
				(fine_count)mispredicts * fine_weight,
				(fine_count)count * fine_weight);
}
