/* How a service's time in user mode is shared among its builds. */
#pragma once

#include "ocolos-loop/service/roster.h"

struct share {
	struct build *build;
	uint64_t samples; /* in its original code */
};

struct shares {
	VEC(struct share) of_builds;
	uint64_t samples; /* all, wherever they lie */
};

/* Adds the samples of a recording.  Its builds last until the catalog next makes room. */
MUST_CHECK bool shares_add(struct shares *shares, const struct roster *roster,
			   const char *recording);
void shares_deinit(struct shares *shares);

/* Clock ticks of CPU that the descendants of a process have used, dead ones too. */
uint64_t descendants_cpu_ticks(pid_t pid);
