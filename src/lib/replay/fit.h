/*
 * Whether samples could have come from a file.  In the build that ran, every sampled address starts
 * an instruction.  In another, about one in four does.
 */
#pragma once

#include "lib/perf/lookahead.h"
#include "lib/replay/variants.h"

/* Fewer distinct addresses prove nothing either way. */
enum { FEWEST_ADDRESSES_TO_JUDGE = 8 };
/* The file that ran has misfits only where assembly keeps data, or jumps into an instruction. */
enum { FEW_MISFITS_PERCENT = 5, MANY_MISFITS_PERCENT = 25 };

struct fit {
	size_t fits, misfits; /* an address in code that has no symbol is neither */
};

void fit_add(struct fit *fit, struct variants *variants, uint64_t code_address,
	     bool is_branch_source);

/* Whether there is enough to go by, and more than that share of it does not fit. */
bool fit_is_worse_than(struct fit fit, unsigned percent);

/* Distinct addresses that were sampled in one mapped file.  All zeros is empty. */
struct evidence {
	struct table by_offset;
};

void evidence_deinit(struct evidence *evidence);

/* Reads ahead for the samples in the file of a mapping record that has just had its turn. */
MUST_CHECK bool evidence_gather(struct evidence *evidence, struct lookahead *lookahead,
				const struct perf_mapping *mapping);

struct fit evidence_fit(const struct evidence *evidence, struct variants *variants,
			const struct variant *variant);

/* Whether the two files differ at any of the addresses. */
bool evidence_tells_apart(const struct evidence *evidence, const struct image *a,
			  const struct image *b);
