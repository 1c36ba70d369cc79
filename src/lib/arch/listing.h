/* The parts of an x86-64 instruction that may hold an address, and the idioms of switches. */
#pragma once

#include "lib/base/cursor.h"

enum field_kind { FIELD_BRANCH, FIELD_RELATIVE, FIELD_DISPLACEMENT, FIELD_IMMEDIATE };

struct field {
	uint64_t place; /* the address of its first byte */
	uint64_t value; /* for FIELD_BRANCH and FIELD_RELATIVE, the address that it names */
	uint8_t size;   /* 4 or 8; a branch may be shorter */
	uint8_t kind;   /* enum field_kind */
};

enum role {
	ROLE_OTHER,
	ROLE_NOP,
	ROLE_CALL,
	ROLE_SYSTEM_CALL,
	ROLE_INDIRECT_JUMP,
	ROLE_LEAVE, /* any other jump that is always taken, and a return */
	ROLE_TRAP,
	ROLE_BEGIN_TRANSACTION,
	ROLE_MOVE,
	ROLE_LOAD_ADDRESS,
};

struct operands {
	uint64_t address, end;
	enum role role;
	unsigned field_count;
	struct field fields[2];
	int8_t source, destination; /* of moves and indirect jumps: register numbers, or -1 */
	bool indexes_words;         /* its memory operand is displacement(,index,8) */
};

/* Decodes the next instruction of `code`, whose first byte lies at `base`; false if it is none. */
bool x86_next_operands(struct cursor *code, uint64_t base, struct operands *ret);

/* Whether the instruction, with the code after it, jumps through a table of absolute addresses. */
bool x86_dispatches(const struct operands *instruction, struct cursor rest);

/* Whether the address that the instruction loads is used up by a jump before any call. */
bool x86_consumes_address(const struct operands *instruction, struct cursor rest);

/* Whether two copies of some code are the same, but for jumps written over `patched`. */
bool x86_equal_but_for_jumps(struct bytes code, struct bytes patched);

enum { X86_TRAP_BYTE = 0xcc };
