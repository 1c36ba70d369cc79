/* Sampling a service, a burst at a time. */
#pragma once

#include <signal.h>

#include "lbrsample/summary.h"
#include "lib/perf/script/writer.h"
#include "lib/proc/service.h"

struct sampling {
	double overhead;   /* the share of time for which threads may be held */
	size_t depth;      /* branches a burst */
	uint64_t duration; /* nanoseconds, or 0 for no limit */
	uint64_t branches; /* in all, or 0 for no limit */
	const volatile sig_atomic_t *interrupted;
};

/* Runs until a limit is reached, `interrupted` is set, or the service ends. */
MUST_CHECK bool sample_service(const struct sampling *sampling, struct service *service,
			       struct perf_writer *writer, struct summary *ret);
