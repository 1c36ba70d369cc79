/* Whole samples, replayed step by step.  Each distinct step is translated once and then remembered.
 */
#pragma once

#include "lib/replay/address_space.h"
#include "lib/replay/step.h"

/* A taken branch of the wanted layout, or a break in the path. */
struct hop {
	uint64_t from, to; /* link-time addresses; 0 for the sample's own, outside the program */
	bool is_sampled, is_break;
};

/* What became of a sample.  Where several apply, the last one counts. */
enum outcome {
	OUTCOME_OUTSIDE,
	OUTCOME_PASSED,
	OUTCOME_TRANSLATED,
	OUTCOME_DIVERGED,
	OUTCOME_MISFIT,
	OUTCOMES
};

/* One cache line.  What a step does depends on its key and on where the wanted code stood. */
struct step {
	struct step_key key;
	uint64_t entered, left;      /* the translator's position before and after */
	uint64_t count, mispredicts; /* since the user last cleared them */
	uint32_t first_hop;
	uint32_t hop_count : 28,
		is_plain : 1; /* no hop is a break or has an end outside the program */
	uint32_t outcome : 3;
};

/* One entry of the last sample, and what it came to. */
struct leg {
	const struct branch *branch;
	uint32_t first_hop;
	uint32_t hop_count : 31, is_plain : 1;
};

/* This many hops past the last of any leg can be read. */
enum { SPARE_HOPS = 2 };

struct step_cache {
	struct translator translator;
	bool wants_hops;    /* and legs, in place of counts */
	struct table steps; /* of struct step, by key */
	/* The rare steps whose key is in the first table with another `entered`; by both. */
	struct table rare_steps;
	struct table ips;
	VEC(struct hop) hops; /* the first is for any entry wholly outside the program */
	VEC(struct leg) legs; /* oldest first */
	uint64_t steps_inside, steps_misfit;
};

/* The wanted code may be set later, but before the first sample that touches the program. */
void step_cache_deinit(struct step_cache *cache);

/* Entries with an end in the kernel are passed over: an interrupt is no branch of the program's. */
enum outcome step_cache_sample(struct step_cache *cache, const struct address_space *space,
			       const struct perf_sample *sample);

struct known_ip {
	uint64_t code_address;
	uint64_t address; /* in the wanted file; 0 if it is outside the program */
	uint64_t count;   /* for the user to keep */
	enum outcome outcome;
};

/* Valid until the next call. */
struct known_ip *step_cache_ip(struct step_cache *cache, uint64_t code_address);
