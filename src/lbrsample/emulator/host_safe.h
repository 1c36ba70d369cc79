/* Which instructions may run on the host, and which registers they need there. */
#pragma once

#include "lbrsample/emulator/host_stub.h"

/* One bit a register. */
struct register_use {
	uint32_t general, vectors, masks;
	bool flags;
};

/*
 * Whether the instruction does no more than compute, on the registers in *ret, the x87 state and
 * at most one explicit memory operand of up to LARGEST_OPERAND bytes.
 */
bool instruction_is_pure(const struct decoded *decoded, struct register_use *ret);
