/* Which instructions may run on the host, and which registers they need there. */
#pragma once

#include <Zydis/Zydis.h>

#include "lbrsample/emulator/cpu.h"

enum { LARGEST_OPERAND = ZMM_BYTES };

struct decoded {
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The number of the 64-bit register that a general register is part of. */
static inline uint8_t
general_number(ZydisRegister name)
{
	return (uint8_t)(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
			 ZYDIS_REGISTER_RAX);
}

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
