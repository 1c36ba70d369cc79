/* Whose work is counted, and how. */
#pragma once

#include "lib/proc/procfs.h"

struct workload {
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

struct window {
	double work, cpu_seconds;
};
