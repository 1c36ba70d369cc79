/*
 * Sampling the target, and telling a change in its work from chance.
 *
 * Each round is sampled in two halves, and each half is added to a decaying history of its own.
 * The two histories describe the same work, so the distance between them is sampling noise.
 */
#pragma once

#include "ocolos-loop/loop.h"

/* Settles loop->sampler: perf if it can record this target's branches, else lbrsample. */
MUST_CHECK bool profile_choose_sampler(struct loop *loop);

/* Samples both halves.  Returns the number of branches in the poorer one, and in all. */
MUST_CHECK bool profile_sample(const struct loop *loop, uint64_t *ret_least, uint64_t *ret_total);

/* Adds the halves to their histories, and writes the sum of those to MERGED_PROFILE. */
MUST_CHECK bool profile_merge(const struct loop *loop);

/* Distances are one less the overlap: 0 for profiles in the same proportions, 1 for disjoint ones.
 */
MUST_CHECK bool profile_noise(const struct loop *loop, double *ret);
MUST_CHECK bool profile_drift_from(const struct loop *loop, const char *profile, double *ret);

/* Removes the histories. */
void profile_forget(void);
