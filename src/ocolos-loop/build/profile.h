/*
 * A build's profile, and telling a change in its work from chance.
 *
 * Each round is sampled in two halves, and each half is added to a decaying history of its own.
 * The two histories describe the same work, so the distance between them is sampling noise.
 */
#pragma once

#include "ocolos-loop/build/build.h"
#include "ocolos-loop/run/find_tools.h"

/* Empties both halves. */
void profile_begin_round(const struct build *build);

/*
 * Adds to a half what a recording holds of the build, and to *branches their number.  `root` is
 * where the processes' files are if they have a file system of their own, else NULL.
 */
MUST_CHECK bool profile_add_recording(const struct build *build, const struct tools *tools,
				      const char *recording, const char *root, size_t half,
				      uint64_t *branches);

/* Adds the halves to their histories, and writes the sum of those to FILE_MERGED. */
MUST_CHECK bool profile_merge(const struct build *build, const struct tools *tools, double decay);

struct profile_change {
	/* One less the overlap: 0 for profiles in the same proportions, 1 for disjoint ones. */
	double distance;
	double unseen; /* the second's share in functions that the first lacks */
	size_t unseen_functions;
	double growth; /* the second's total over the first's */
};

MUST_CHECK bool profile_compare(const struct build *build, enum build_file first,
				enum build_file second, struct profile_change *ret);
