/* One machine instruction: what it does to the flow of control, and the addresses that it holds. */
#pragma once

#include "lib/base/cursor.h"

enum {
	LONGEST_INSTRUCTION = 15,
	MOST_JUMPS_IN_A_CHAIN =
		64, /* no real chain of direct jumps is longer; `jmp .` has no end */
};

enum flow {
	FLOW_NEXT, /* goes on to the next instruction; system calls too */
	FLOW_JUMP,
	FLOW_CONDITIONAL,
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TRAP, /* ud2, hlt: nothing follows */
};

/* The instructions of FLOW_NEXT that somebody tells apart. */
enum insn_kind {
	INSN_OTHER,
	INSN_NOP,
	INSN_MOVE,
	INSN_WIDEN, /* a move of 32 signed bits to 64 */
	INSN_ADD,
	INSN_BITWISE, /* and, or, xor, test: its constant is no address */
	INSN_LOAD_ADDRESS,
	INSN_SYSTEM_CALL,
	INSN_BEGIN_TRANSACTION,
};

struct instruction {
	uint64_t address;
	uint64_t target;   /* of a direct jump or call; where an aborted transaction goes on */
	uint16_t mnemonic; /* only for comparing */
	uint8_t length;
	uint8_t flow;      /* enum flow */
	uint8_t kind;      /* enum insn_kind */
	uint8_t condition; /* of FLOW_CONDITIONAL; its opposite is condition ^ 1 */
	/* What may be the address of a jump table, and the size of its entries; or zeros. */
	uint8_t table_entry_size;
	uint64_t table;
};

/* General registers go by their numbers in the encoding, and a set of them is a mask. */
enum {
	NO_REGISTER = -1,
	RESULT_REGISTER = 0,
	STACK_POINTER = 4,
	FRAME_POINTER = 5,
	FIRST_ARGUMENT = 7,
	ARGUMENT_REGISTERS = 0x03c6,
	CALLEE_SAVED_REGISTERS = 0xf038,
};

enum field_kind { FIELD_BRANCH, FIELD_RELATIVE, FIELD_DISPLACEMENT, FIELD_IMMEDIATE };

/* A part of an instruction that may hold an address. */
struct field {
	uint64_t place; /* the address of its first byte */
	uint64_t value; /* for FIELD_BRANCH and FIELD_RELATIVE, the address that it names */
	uint8_t size;   /* 4 or 8; a branch may be shorter */
	uint8_t kind;   /* enum field_kind */
};

enum { STACK_GROWTH_UNKNOWN = INT32_MIN };

struct operands {
	struct {
		struct field items[2];
		uint8_t count;
	} fields; /* a memory operand's comes first */
	int8_t source,
		destination;  /* of moves, additions and indirect jumps and calls, if registers */
	int8_t base;          /* of its memory operand, if that has no index */
	int8_t array;         /* the base of one that has */
	int32_t displacement; /* from that base */
	int32_t stack_growth; /* in bytes; a call's is 0 */
};

/* Decodes the start of `code`, which lies at `address`; false if it is no instruction. */
bool insn_decode(struct bytes code, uint64_t address, struct instruction *ret);
/* The same, for those who need more than the flow of control. */
bool insn_decode_operands(struct bytes code, uint64_t address, struct instruction *ret,
			  struct operands *ret_operands);

static inline uint64_t
instruction_end(const struct instruction *instruction)
{
	return instruction->address + instruction->length;
}

static inline bool
flow_is_call(enum flow flow)
{
	return flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL;
}

/* Whether the next instruction may run after it, at once or when a call returns. */
static inline bool
flow_goes_on(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_CONDITIONAL || flow_is_call(flow);
}
