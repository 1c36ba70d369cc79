/* The passes of movability_init() that need all of the code to have been read, in their order. */
#pragma once

#include "lib/generation/movability/facts.h"

/* Tables that the tool chain or a run time keeps under a known name. */
void leave_listed_code(struct scan *scan);
/* Switches, computed goto, and any other table that leads into the middle of functions. */
void scan_tables(struct scan *scan);
/* Whether the values in a table of labels reach nothing but jumps of their own function. */
bool labels_stay_private(const struct scan *scan, struct address_range table,
			 const struct use *first, const struct use *end);
/* Such tables in a recovered file, which has no relocations for what no jump uses. */
void search_for_tables(struct scan *scan);
/* Functions whose callees act on where they were called from. */
void leave_observed_callers(struct scan *scan);
