/*
 * Which variant a mapped file is, if any.  A build-id in the record settles it.  Without one, the
 * file at the recorded path may have been rebuilt and the user's copy renamed, so each candidate is
 * ranked by what speaks for it, and then tried against the samples that follow.
 */
#pragma once

#include "lib/perf/lookahead.h"
#include "lib/replay/resolver.h"
#include "lib/replay/variants.h"

/* Start from all zeros but for the first two members. */
struct identifier {
	struct variants *variants;
	struct resolver *resolver;
	bool discovered; /* nobody named the build: it was taken from a mapping */
	struct table matches;
	struct table listed_ids; /* of the current input, by path */
	uint64_t input_number;

	/* For the summary; NULL if there is nothing to say. */
	char *left_out;     /* why a file that passed for a variant is none */
	char *undiscovered; /* why an executable could not become the build */
	char *unconfirmed;  /* why a file that was taken for a variant may be none */
};

void identifier_deinit(struct identifier *identifier);

/* Forgets the last input's list of build-ids. */
void identifier_start_input(struct identifier *identifier);

/* Takes a PERF_BUILD_ID record.  Fails if it shows that an earlier match was wrong. */
MUST_CHECK bool identifier_list_build_id(struct identifier *identifier,
					 const struct perf_mapping *listed);

struct file_match {
	struct variant *variant; /* NULL for a file that is none */
	uint64_t bias;           /* run-time less link-time address, if the mapping has a length */
	bool was_read;           /* the file itself was seen, and not just its name */
};

/*
 * While no build is known, the first executable with symbols becomes it, and a second is a failure.
 * `lookahead` holds what follows the mapping's record, or is NULL if it had none.  The path must
 * not lie in that record.
 */
MUST_CHECK bool identify_file(struct identifier *identifier, const struct perf_mapping *mapping,
			      struct lookahead *lookahead, struct file_match *ret);

/* The same for anonymous memory, to which a program may have moved all of its code. */
MUST_CHECK bool identify_anonymous(struct identifier *identifier,
				   const struct perf_mapping *mapping, struct lookahead *lookahead,
				   struct file_match *ret);
