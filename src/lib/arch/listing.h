/* A stretch of code, decoded from end to end, and the idioms that span several instructions. */
#pragma once

#include "lib/arch/insn.h"
#include "lib/base/vec.h"

struct listed_instruction {
	struct instruction instruction;
	struct operands operands;
};

struct listing {
	struct listed_instruction *items;
	size_t count, capacity;
};

/*
 * Replaces the contents of a listing, which starts as all zeros.  False if some bytes are no
 * instruction; they are passed over.
 */
bool listing_read(struct listing *listing, struct bytes code, uint64_t address);
void listing_deinit(struct listing *listing);

/* Whether the line, with the next, jumps through a table of absolute addresses that it names. */
bool listing_dispatches(const struct listing *listing, const struct listed_instruction *line);

/*
 * Whether the jump on this line adds to a table's entry an address other than the one that it read
 * the entry from, as far as can be seen.
 */
bool listing_splits_dispatch(const struct listing *listing, const struct listed_instruction *line);

/* Whether the line makes -1 the first argument of a jump or an indirect call that soon follows. */
bool listing_passes_minus_one(const struct listing *listing, const struct listed_instruction *line);

/* Whether the address that the line loads is used up by a jump before any call. */
bool listing_consumes_address(const struct listing *listing, const struct listed_instruction *line);
