/* Whole samples, replayed step by step.  Each distinct step is translated once, and remembered. */
#pragma once

#include "lib/replay/address_space.h"
#include "lib/replay/step.h"

/* What became of a sample.  Where several apply, the last one counts. */
enum outcome {
	OUTCOME_OUTSIDE,
	OUTCOME_PASSED,
	OUTCOME_TRANSLATED,
	OUTCOME_DIVERGED,
	OUTCOME_MISFIT,
	OUTCOMES
};

/* A taken branch of the wanted layout, or a break in the path. */
struct hop {
	uint64_t from, to; /* link-time addresses; 0 for the sample's own, outside the program */
	enum { HOP_ADDED, HOP_SAMPLED, HOP_BREAK, HOP_END } kind;
};

enum { SHORT_PATH_HOPS = 2, LONG_PATH = UINT8_MAX };

/* The hops that a step comes to.  Most are few, low and inside the program, and need no list. */
struct path {
	uint32_t ends[SHORT_PATH_HOPS][2];
	uint32_t first_hop; /* of a long path, in the cache's list, where HOP_END closes it */
	uint8_t length;     /* or LONG_PATH */
	bool is_sampled[SHORT_PATH_HOPS];
	uint8_t outcome;
};

/* One cache line.  What a step does depends on its key and on where the wanted code stood. */
struct step {
	struct step_key key;    /* from CODE_NONE in an empty slot */
	uint64_t entered, left; /* the translator's position before and after */
	union {
		struct path path;
		/* Without `wants_paths`, and since the user last cleared them. */
		struct {
			uint64_t count, mispredicts;
		};
	};
};

/* One entry of the last sample, and what it came to. */
struct leg {
	const struct branch *branch;
	struct path path;
};

struct step_cache {
	struct translator translator;
	bool wants_paths; /* in place of counts */

	/* Open addressing, so that finding a step waits for memory once. */
	struct step *slots;
	size_t slot_count, step_count;
	struct table ips;
	VEC(struct hop) hops;
	uint64_t steps_inside, steps_misfit;

	/* Of the last sample. */
	VEC(struct branch) user_branches; /* if it had others */
	VEC(uint64_t) code_addresses;     /* oldest first, source and target in turn */
	VEC(struct leg) legs;             /* oldest first */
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
