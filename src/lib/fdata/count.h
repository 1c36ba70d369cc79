/* Counts in billionths, so that weighted sums are exact and their order does not matter. */
#pragma once

#include <stdint.h>

#include "lib/base/diag.h"

/* A weight counts to nine decimal places. */
#define FDATA_LEAST_WEIGHT 1e-9
#define FDATA_MOST_WEIGHT 1e9

typedef unsigned __int128 fine_count;
enum { FINE_ONE = 1000000000 };

MUST_CHECK bool fine_weight_of(double weight, uint64_t *ret);

/* Records the failure of fine_add(). */
void fine_overflow(void);

/* Fails past what llvm-bolt reads, which is signed.  No term reaches 2^125, so nothing wraps. */
static inline MUST_CHECK bool
fine_add(fine_count *sum, fine_count term)
{
	*sum += term;
	if (*sum <= (fine_count)INT64_MAX * FINE_ONE)
		return true;
	fine_overflow();
	return false;
}

static inline uint64_t
fine_round(fine_count count)
{
	count += FINE_ONE / 2;
	/* Nearly all fit in a word, where dividing is several times as fast. */
	return count >> 64 ? (uint64_t)(count / FINE_ONE) : (uint64_t)count / FINE_ONE;
}
