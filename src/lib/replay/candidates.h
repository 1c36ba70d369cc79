/* The variants that a mapped file may be, and the choice among them. */
#pragma once

#include "lib/replay/fit.h"

/* What speaks for a candidate, from the least to the most. */
enum support {
	SUPPORT_NONE,
	/* The samples must prove it. */
	SUPPORT_SIZE, /* it has a segment of just the mapping's offset and size */
	/* A few samples that do not fit disprove these. */
	SUPPORT_NAME,
	SUPPORT_PATH, /* it lies at the recorded path, but is another inode */
	SUPPORT_NAME_AND_SIZE,
	/* Only many disprove these. */
	SUPPORT_BUILD_ID,
	SUPPORT_FOUND, /* it lies at the recorded path, and nothing speaks against it */
	SUPPORT_INODE,
};

struct candidate {
	struct variant *variant;
	enum support support;
	struct fit fit;
};

/* The file at the recorded path, the named one and the original.  All zeros is empty. */
struct candidates {
	struct candidate items[3];
	size_t count;
	const struct image
		*rival; /* a file at the path that is no variant, yet seems to have run */
};

void candidates_add(struct candidates *candidates, struct variant *variant, enum support support);

/* The one that fits best, and of equals the best supported; NULL if the evidence allows none. */
const struct candidate *candidates_choose(struct candidates *candidates, struct variants *variants,
					  const struct evidence *evidence);

/* The best supported, whatever the evidence; NULL if there is none. */
const struct candidate *candidates_favourite(const struct candidates *candidates);

/* The start, length and offset that the kernel would have recorded. */
struct perf_mapping segment_as_mapped(const Elf64_Phdr *segment, uint64_t bias);

/* Whether the mapping is just that of one of the image's code segments. */
bool has_segment_like(const struct image *image, const struct perf_mapping *mapping);
/* Whether it starts as that of one does, but is longer or shorter. */
bool has_segment_of_other_length(const struct image *image, const struct perf_mapping *mapping);

/* What speaks for anonymous memory being the image's code.  Gives the mapping that code's offset.
 */
enum support support_as_moved_text(const struct image *image, struct perf_mapping *mapping);
