/*
 * Turns llvm-bolt's output into a generation: a shared object that holds the new code alone,
 * relocated for one address in one process.  See ocolos-generation(5).
 */
#pragma once

#include "lib/bolt/layout.h"
#include "lib/generation/patch_table.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

struct relocation;

struct generation {
	struct patch_table patches;
	size_t function_count; /* how many functions it holds */
	struct layout bolted;
	struct relocation *relocation;
};

/* Where a generation is to lie in a process. */
struct placement {
	uint64_t executable_bias; /* run-time less link-time address; 0 unless it is a PIE */
	uint64_t address;         /* a multiple of the page size, or with `huge` of the huge one */
	bool huge;                /* pad the code so that huge pages can cover all of it */
};

/*
 * Does all the analysis, and makes every refusal that the two files can justify.  The program
 * must outlive the generation.  After a failure it may be given to generation_deinit().
 */
MUST_CHECK bool generation_open(struct generation *generation, const struct program *program,
				const char *bolted_path);
void generation_deinit(struct generation *generation);

/* How far from its start it holds what BOLT put at this address. */
uint64_t generation_offset(const struct generation *generation, uint64_t bolted_address);

/* The lowest and highest start from which it and the executable reach each other. */
void generation_reach(const struct generation *generation, uint64_t executable_bias,
		      uint64_t *ret_lowest, uint64_t *ret_highest);

/*
 * Appends the file to the empty buffer `out`.  Its addresses are the run-time ones, so its load
 * bias must come out as zero.  layout_init() and patch_table_read() read it.  Fails if it is out of
 * reach.
 */
MUST_CHECK bool generation_build(const struct generation *generation,
				 const struct placement *placement, struct buffer *out);
