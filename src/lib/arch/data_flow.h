/* Which registers and memory an instruction reads and writes.  This takes a full, slow decoding. */
#pragma once

#include "lib/base/cursor.h"

/* The masks are of general registers.  The stack pointer's part in a push, pop or call is left out.
 */
struct data_flow {
	uint16_t reads;      /* for their values */
	uint16_t addresses;  /* to form the address of the memory operand */
	uint16_t writes;     /* perhaps */
	uint16_t overwrites; /* for certain */
	bool loads, stores;  /* through the memory operand */
	enum {
		VALUE_OTHER,
		VALUE_COPIED, /* all 64 bits of it */
		VALUE_PUSHED,
		VALUE_POPPED,
		VALUE_ADDED, /* to or from another; an address that is only formed counts too */
		VALUE_KEPT,  /* written back as it was, as in a memory fence */
	} value;
};

/* False if `code` does not start with an instruction. */
bool insn_data_flow(struct bytes code, struct data_flow *ret);
