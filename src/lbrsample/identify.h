/* Which file an executable mapping holds the code of. */
#pragma once

#include "lib/perf/record.h"
#include "lib/proc/maps.h"

/*
 * The record for one of a process's mappings; its path points into `maps`.  It has the build-id of
 * the very file that is mapped, so that a reader can tell when another has taken its name.
 *
 * Some programs copy their text to anonymous memory in its old place, to have it on huge pages.
 * Such a copy is given as the file that it came from.
 */
struct perf_mapping identify_mapping(pid_t pid, const struct maps *maps,
				     const struct mapping *mapping);
