/*
 * An original function's basic blocks, as llvm-bolt will cut them.  One record that ends inside a
 * block makes BOLT discard the function's whole profile, so a doubtful boundary is left out.  The
 * result depends on the program alone, never on samples: profiles must add up.
 */
#pragma once

#include "lib/bolt/program.h"

/* Offsets from the function's start: a block, and the instruction that falls into it. */
struct boundary {
	uint32_t start, last;
};

/* An entry of the jump table that the indirect jump at `jump` most likely reads. */
struct switch_case {
	uint64_t jump, target;
};

struct blocks {
	VEC(struct boundary) boundaries; /* ascending */
	VEC(struct switch_case) cases;
};

/* Start from all zeros but for the program. */
struct block_finder {
	const struct program *program;
	struct table by_function;
	VEC(struct kin) kin; /* functions and the fragments that the compiler split off them */
	struct table stems;  /* by function: its place among the kin */
	bool has_kin;
};

void block_finder_deinit(struct block_finder *finder);

/* Valid until the next call. */
const struct blocks *blocks_of(struct block_finder *finder, const struct function *function);
