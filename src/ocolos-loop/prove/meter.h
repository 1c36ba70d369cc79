/* Counts a service's work and its CPU time over a window. */
#pragma once

#include "lib/proc/procfs.h"

struct meter_options {
	/* Replaces the list with the service's processes at this moment. */
	bool (*list_processes)(void *context, struct thread_ids *ret);
	void *context;
	bool includes_children; /* those that came and went have a part in the work */

	/* Work is what this shell command counts, run in that directory; or if it is NULL... */
	const char *metric, *metric_directory;
	/* ...the calls of this function of `original`; or if that is NULL too, of one in `profile`.
	 */
	const char *function;
	const char *original, *profile;
};

/* Finds a faulty command or an unknown function early.  It needs no profile. */
MUST_CHECK bool meter_check(const struct meter_options *options);

struct meter;

/* Chooses the function if need be.  Returns NULL on failure.  The options must outlive it. */
struct meter *meter_create(const struct meter_options *options);
void meter_destroy(struct meter *meter);

/* What it counts, for people. */
const char *meter_unit(const struct meter *meter);

struct window {
	double work, cpu_seconds;
};

/* Waits for about that long. */
MUST_CHECK bool meter_measure(struct meter *meter, double seconds, struct window *ret);
