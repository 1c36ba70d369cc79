/* Finds mapped files under --symfs, through the process if it still lives, and at their paths. */
#pragma once

#include "lib/proc/maps.h"
#include "lib/replay/resolver.h"

struct host_resolver {
	struct resolver resolver;
	const char *symfs;
	struct maps listed; /* the saved maps, or those of the process last asked for */
	struct maps live;   /* of `live_pid`, which was last searched for a file */
	int32_t live_pid;
};

/* Either path may be NULL. */
MUST_CHECK bool host_resolver_init(struct host_resolver *host, const char *symfs,
				   const char *maps_path);
void host_resolver_deinit(struct host_resolver *host);
