/* Reads perf2bolt's pre-aggregated input, and checks it against the program's code. */
#pragma once

#include "fdatamerge/edges.h"

/*
 * Adds to `edges`, and tells `fdata` of the events.  The addresses are those of the named file.  If
 * that is BOLTed, there are no whole stacks to replay, so BAT translates them as in perf2bolt.
 */
MUST_CHECK bool pre_aggregated_read(struct input *input, struct variants *variants, bool ip_only,
				    struct table *edges, struct fdata *fdata);
