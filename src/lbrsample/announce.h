/* Keeping the output's reader informed of the target's executable mappings. */
#pragma once

#include "lib/perf/script/writer.h"
#include "lib/proc/maps.h"

struct mappings {
	pid_t pid;
	struct maps maps; /* as last announced */
	char *executable;
};

void mappings_deinit(struct mappings *mappings);

/*
 * Reads the mappings again and writes a record for each new one, the executable's first.  Only a
 * write can fail: a target that is exiting is left as it was last seen.
 */
MUST_CHECK bool mappings_announce(struct mappings *mappings, struct perf_writer *writer);
