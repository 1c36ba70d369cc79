/* What functions do with their return addresses. */
#pragma once

#include "lib/generation/movability/facts.h"

struct return_use {
	/* It reads the bytes there, or goes on somewhere near it.  Noting or comparing is no use.
	 */
	bool is_used;
	uint16_t returned_in; /* the registers in which it hands the address back */
};

/* Adds to the scan the function's instructions that name the slot of its return address. */
void find_return_slots(struct scan *scan, const struct function *function,
		       const struct listing *listing);

/* Whether the function has any. */
bool reads_return_address(const struct scan *scan, const struct function *function);

struct return_use return_use_of(const struct scan *scan, const struct function *function);

/* Whether the code after the call at `site` makes such use of what these registers hold. */
bool uses_returned_address(const struct scan *scan, uint64_t site, unsigned registers);
