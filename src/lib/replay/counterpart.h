/*
 * Counterparts: the same event, or the same landing place, in a layout and in the original.  BAT
 * says roughly where to look, and the code on both sides has to agree.  Every function here takes
 * the original's own code too, for which each place is its own counterpart.  0 means that there is
 * none.
 */
#pragma once

#include "lib/bolt/blocks.h"
#include "lib/replay/decoded_file.h"

/* The original's side of every comparison. */
struct origin {
	struct decoded_file *code;
	struct block_finder *blocks;
};

/* Whether one could be the other after BOLT: the same kind, and the same or opposite condition. */
bool events_agree(const struct instruction *a, const struct instruction *b);

/* The address in the original of an event of `code`. */
uint64_t event_to_original(const struct origin *origin, struct decoded_file *code,
			   const struct instruction *event);
/* The event of `code` that the original has at `address`. */
bool event_from_original(const struct origin *origin, struct decoded_file *code, uint64_t address,
			 struct instruction *ret);

/* The same instruction of the function that survives, if `code` has folded this one (ICF). */
uint64_t fold_address(const struct decoded_file *code, uint64_t address);

/* How control came to a landing place. */
struct arrival {
	enum { BY_RETURN, BY_INDIRECT, FROM_OUTSIDE } kind;
	uint64_t origin; /* of BY_INDIRECT: the jump or call, in the original */
};

uint64_t landing_to_original(const struct origin *origin, struct decoded_file *code,
			     uint64_t address, struct arrival arrival);
uint64_t landing_from_original(const struct origin *origin, struct decoded_file *code,
			       uint64_t address, struct arrival arrival);

/* By look-up alone, for a sample's ip: exact where BAT lists it, else inside the same block. */
uint64_t ip_to_original(const struct decoded_file *code, uint64_t address);
uint64_t ip_from_original(struct decoded_file *code, uint64_t address);
