/* What replay needs of the host that it runs on: the files that were mapped, and who maps what. */
#pragma once

#include "lib/elf/image.h"
#include "lib/perf/record.h"

/* How sure it is that a file which was found is the one that a mapping means. */
enum file_certainty {
	FILE_MISSING,
	FILE_OTHER_BUILD, /* it has another build-id */
	FILE_OTHER_INODE, /* it is a copy, or has taken the other's place */
	FILE_LIKELY,      /* nothing in the record speaks against it */
	FILE_CERTAIN,     /* the process still has it mapped */
};

struct perf_mappings {
	struct perf_mapping *items;
	size_t count, capacity;
};

struct resolver {
	/* Opens the likeliest file.  A mapping of length 0 gives just one address in it. */
	enum file_certainty (*open)(struct resolver *resolver, const struct perf_mapping *mapping,
				    struct image *ret);
	/*
	 * Appends the executable mappings of a process, as far as they can be had from elsewhere
	 * than the recording.  Their paths last until this is called again.
	 */
	void (*list_mappings)(struct resolver *resolver, int32_t pid, struct perf_mappings *ret);
	bool has_saved_maps; /* the user gave that list, so it goes before any guess */
};
