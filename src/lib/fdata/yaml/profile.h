/*
 * BOLT's other profile format.  It counts by basic block, under hashes that only llvm-bolt can
 * compute, so it can be merged with its like but not made from fdata or samples.
 */
#pragma once

#include <stdio.h>

#include "lib/base/input.h"
#include "lib/fdata/ranking.h"

struct block_profile;

struct block_profile *block_profile_create(void);
void block_profile_destroy(struct block_profile *profile);

/* Whether text that starts so is a profile in YAML. */
bool block_profile_recognise(struct text start);

/* Adds counts multiplied by `weight`.  It fails on a function that has another shape by now. */
MUST_CHECK bool block_profile_read(struct block_profile *profile, struct input *input,
				   double weight);

/* In merge-fdata's layout.  The caller checks the stream. */
void block_profile_write(const struct block_profile *profile, FILE *stream);

void block_profile_rank(const struct block_profile *profile, struct ranking *ranking);
