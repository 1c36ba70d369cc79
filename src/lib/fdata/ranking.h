/* A profile's functions by how hot they are, as merge-fdata's -print lists them. */
#pragma once

#include <stdio.h>

#include "lib/base/table.h"
#include "lib/fdata/count.h"

/* Start from all zeros but for `by`. */
struct ranking {
	enum rank_by { RANK_BY_NOTHING, RANK_BY_ENTRIES, RANK_BY_BRANCHES } by;
	struct table functions;
};

void ranking_deinit(struct ranking *ranking);

/* The name must outlive the ranking. */
void ranking_add(struct ranking *ranking, const char *name, fine_count count);

/* This sorts the table's entries, which ends its use. */
void ranking_print(struct ranking *ranking, FILE *stream);
