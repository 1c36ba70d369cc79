/*
 * What a sample's addresses mean: each process's mappings of the family's files.  They come from
 * the first of these that exists: the stream's own records, a saved maps file, the live process,
 * the files and symbols that the samples name, and, for a fixed-address program, its link-time
 * addresses.
 */
#pragma once

#include "lib/proc/maps.h"
#include "lib/replay/variants.h"

/* The kernel's own bound on pids, and sixteen times its default one on mappings. */
enum { MOST_TASKS = LARGEST_PID, MOST_REGIONS = 1 << 20 };

struct region {
	uint64_t start, size;
	uint64_t to_place; /* added to an address in the region */
};

struct space {
	int32_t pid;
	enum {
		SPACE_UNTRIED,
		SPACE_MAPPED,  /* by records or maps */
		SPACE_GUESSED, /* from the samples, and open to more */
	} source;
	VEC(struct region) regions; /* ascending */
	bool has_bias;
	uint64_t bias;   /* of the executable: run-time less link-time address */
	bool announced;  /* the user's own flag; cleared whenever the bias changes */
	bool has_execed; /* so it no longer shares anyone's mappings */
};

struct spaces {
	struct family *family;
	const struct maps *saved_maps; /* or NULL */
	bool named_ran; /* with no mapping to say so, take it that the named file is what ran */
	struct table tasks;
	VEC(struct space *) all;
	struct space *last_mapped; /* the latest to get a mapping of the program */
	uint64_t unplaced;         /* samples of a PIE for which no mapping could be had */
};

/* Start from all zeros but for the first three members. */
void spaces_deinit(struct spaces *spaces);

/* Applies a mapping or task record. */
MUST_CHECK bool spaces_apply(struct spaces *spaces, const struct perf_record *record);

/* The space of the sample's process, found as above if the stream has not described it. */
struct space *spaces_for_sample(struct spaces *spaces, const struct perf_sample *sample);

/* The place of the sample's ip. */
uint64_t spaces_place_of_ip(struct spaces *spaces, const struct space *space,
			    const struct perf_sample *sample);

static inline const struct region *
region_containing(const struct space *space, uint64_t address)
{
	const struct region *const regions = space->regions.items;
	const size_t count = count_up_to(regions, space->regions.count, start, address);

	return count && address - regions[count - 1].start < regions[count - 1].size
		       ? &regions[count - 1]
		       : NULL;
}

static inline uint64_t
place_of(const struct space *space, uint64_t address)
{
	const struct region *const region = region_containing(space, address);

	return region ? address + region->to_place : PLACE_OUTSIDE;
}

/* Makes [start, start + size) a region, or with no `to_place` takes it out of those there are. */
MUST_CHECK bool space_overlay(struct space *space, uint64_t start, uint64_t size,
			      const uint64_t *to_place);

/* Adds all of a member's code, loaded at `bias`. */
MUST_CHECK bool space_add_member(struct space *space, const struct member *member, uint64_t bias);

/* Adds what an ip's file and symbol tell, for text that has no mapping records. */
MUST_CHECK bool space_guess(struct spaces *spaces, struct space *space,
			    const struct perf_sample *sample);
