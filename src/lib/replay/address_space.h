/* Where one process has the build's variants: what turns its addresses into code addresses. */
#pragma once

#include "lib/perf/record.h"
#include "lib/replay/variants.h"

/* Sixteen times the kernel's default bound on mappings. */
enum { MOST_REGIONS = 1 << 20 };

struct region {
	uint64_t start, size;
	uint64_t to_code; /* added to an address in the region */
};

/* All zeros is empty. */
struct address_space {
	VEC(struct region) regions; /* ascending */
	bool has_bias;
	uint64_t bias; /* of the build itself: run-time less link-time address */
};

void address_space_clear(struct address_space *space);

static inline const struct region *
region_containing(const struct address_space *space, uint64_t address)
{
	const struct region *const regions = space->regions.items;
	const size_t count = count_up_to(regions, space->regions.count, start, address);

	return count && address - regions[count - 1].start < regions[count - 1].size
		       ? &regions[count - 1]
		       : NULL;
}

static inline uint64_t
code_address_of(const struct address_space *space, uint64_t address)
{
	const struct region *const region = region_containing(space, address);

	return region ? address + region->to_code : CODE_OUTSIDE;
}

/* These fail past MOST_REGIONS.  What they add takes the place of what was there. */
MUST_CHECK bool address_space_unmap(struct address_space *space, uint64_t start, uint64_t size);
/* Part of a variant that is loaded at `bias`; or, with `bias` at `start`, one that has a fault. */
MUST_CHECK bool address_space_map(struct address_space *space, const struct variant *variant,
				  uint64_t start, uint64_t size, uint64_t bias);
/* All of a variant's code. */
MUST_CHECK bool address_space_map_whole(struct address_space *space, const struct variant *variant,
					uint64_t bias);
/* All that another space has, and its bias. */
MUST_CHECK bool address_space_copy_over(struct address_space *space,
					const struct address_space *other);

/* Takes anonymous memory for the variant's code where that would lie and nothing else does. */
MUST_CHECK bool address_space_fill_in(struct address_space *space, const struct variant *variant,
				      struct address_range anonymous);
