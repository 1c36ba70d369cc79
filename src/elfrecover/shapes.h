/*
 * Decoding from memory.  Without their addresses and large constants, the millions of instructions
 * in a program are a few thousand, and to remember those halves the time of the whole analysis.
 */
#pragma once

#include "lib/arch/insn.h"

/* All that the bytes before an instruction's first field decide. */
struct shape {
	uint64_t key; /* those bytes */
	uint8_t key_size, length;
	uint8_t flow, kind, table_entry_size; /* as in struct instruction */
	bool has_register_source;
	uint8_t field_count;
	struct {
		uint8_t offset, size, kind;
	} fields[2];
};

enum { SHAPE_SLOT_BITS = 15 };

/* All zeros is empty. */
struct shapes {
	struct shape slots[1 << SHAPE_SLOT_BITS];
	uint8_t key_sizes[1 << SHAPE_SLOT_BITS]; /* a guess, by an instruction's first bytes */
	struct shape last_decoded;
};

/* The shape of the instruction that starts `code`, until the next call; NULL if it is none. */
const struct shape *shape_of(struct shapes *shapes, struct bytes code);

/* One field of the instruction that has this shape, these bytes and this address. */
struct field shape_field(const struct shape *shape, size_t index, const uint8_t *code,
			 uint64_t address);
