/* What x86-64 instructions do to the flow of control. */
#pragma once

#include "lib/base/cursor.h"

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

struct instruction {
	uint64_t address;
	uint64_t target;   /* of FLOW_JUMP, FLOW_CONDITIONAL and FLOW_CALL */
	uint16_t mnemonic; /* only for comparing */
	uint8_t length;
	uint8_t flow;      /* enum flow */
	uint8_t condition; /* of FLOW_CONDITIONAL; its opposite is condition ^ 1 */
	bool is_nop;
	/* What may be the address of a jump table, and the size of its entries; or zeros. */
	uint8_t table_entry_size;
	uint64_t table;
};

enum { X86_LONGEST_INSTRUCTION = 15, X86_ENDBR_LENGTH = 4, X86_PAGE_SIZE = 4096 };

/* Decodes the start of `code`, which lies at `address`; false if it is no instruction. */
bool x86_decode(struct bytes code, uint64_t address, struct instruction *ret);

/* Whether the code starts with endbr64. */
bool x86_starts_with_endbr(struct bytes code);

/* The size of each stub in a PLT section; linkers do not always record it. */
size_t x86_plt_stub_size(struct bytes section);

/* The address of the GOT slot that a PLT stub jumps through; false if it is no such stub. */
bool x86_plt_slot(struct bytes stub, uint64_t address, uint64_t *ret);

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
