/* An instruction, reduced to what can bear on a switch. */
#pragma once

#include "lib/arch/insn.h"

/* The memory that was last compared is followed as if it were one more register. */
enum { GENERAL_REGISTERS = 16, COMPARED_MEMORY = GENERAL_REGISTERS };

enum operation {
	OPERATION_OTHER,
	OPERATION_COPY,       /* the low `bits` of the source, extended */
	OPERATION_CONSTANT,   /* an address, or a number */
	OPERATION_AT_MOST,    /* a mask or a shift, whose result is no greater than the constant */
	OPERATION_ADD,        /* the source and the addend */
	OPERATION_ARITHMETIC, /* any other */
	OPERATION_COMPARE,    /* the low `bits` of the source with the constant */
};

struct memory_operand {
	int64_t displacement; /* the whole address if it is relative to the instruction */
	int8_t base, index;
	uint8_t scale;
};

struct stepper {
	struct instruction instruction;
	struct memory_operand memory;
	uint64_t constant;
	uint16_t written; /* a mask of registers */
	uint8_t operation;
	uint8_t bits;
	int8_t destination, source, addend; /* registers, or NO_REGISTER */
	bool reads_memory;                  /* which then is the source */
	bool writes_memory, writes_flags;
};

static inline uint16_t
register_mask(int8_t number)
{
	return (uint16_t)(number < 0 ? 0 : 1U << number);
}

bool step_decode(struct bytes code, uint64_t address, struct stepper *ret);
