/* An instruction, reduced to what the emulator must do for it. */
#pragma once

#include "lbrsample/emulator/host_stub.h"
#include "lib/base/cursor.h"

/*
 * An operation's "sum" is displacement + base + index * scale + segment.  Its "value" is the
 * `size` bytes at that address, or the sum itself if `size` is 0: a register or a constant.
 */
enum operation_kind {
	OP_NOTHING,
	OP_SET_32,         /* reg = the low half of the value */
	OP_SET_64,         /* reg = value */
	OP_STORE,          /* the low `size` bytes of reg go to the sum */
	OP_PUSH,           /* the value */
	OP_POP,            /* into reg */
	OP_LEAVE,          /* takes no operand */
	OP_COMPUTE,        /* the stub, on registers alone */
	OP_COMPUTE_MEMORY, /* the stub, on `size` bytes at the sum */
	OP_COMPUTE_BIT,   /* the same for bt and its kin, whose bit number in reg may lie further on
			   */
	OP_CLEAR_VECTORS, /* vzeroupper and vzeroall: from byte `size` on */
	OP_SET_DIRECTION, /* backwards if the value is not 0 */
	OP_STRING,        /* `variant` is an enum string_variant, `size` that of an element */
	OP_GATHER,        /* `index` is a vector of `variant`-byte numbers; see string_ops.h */
	OP_BEGIN_TRANSACTION, /* which is taken to succeed */
	OP_END_TRANSACTION,
	OP_TEST_TRANSACTION,

	/* Each of the rest ends a block. */
	OP_JUMP,        /* to the value */
	OP_CALL,        /* likewise */
	OP_CONDITIONAL, /* to the displacement, if the condition in `variant` holds */
	OP_RETURN,      /* and drop `displacement` bytes */
	OP_CONTINUE,    /* no instruction: the block merely ends */
	OP_SYSTEM_CALL,
	OP_PAUSE,
	OP_ABORT_TRANSACTION,
	OP_FAULT,       /* the real thread would get a signal */
	OP_UNSUPPORTED, /* the displacement is a ZydisMnemonic */
};

/* Conditions 0 to 15 are numbered as in the opcodes. */
enum { CONDITION_RCX_ZERO = 16, CONDITION_LOOP };

enum string_variant {
	STRING_MOVE,
	STRING_STORE,
	STRING_LOAD,
	STRING_COMPARE,
	STRING_SCAN,
};

/* Of OP_STRING, in `reg`. */
enum repetition { REPEAT_NOT, REPEAT_WHILE_EQUAL, REPEAT_WHILE_UNEQUAL };

struct gather {
	uint8_t count; /* of elements */
	uint8_t mask;  /* a vector register, or else a mask register */
	bool mask_is_vector;
};

struct operation {
	uint64_t displacement;
	union {
		stub_function *stub;
		struct gather gather;
		uint32_t pages[2]; /* of a block's heading; see block_cache.h */
		uint32_t links[2]; /* of its last operation */
	};
	uint8_t kind;
	uint8_t length;
	uint8_t base, index, segment, reg; /* enum cpu_register */
	uint8_t scale;
	uint8_t size;
	uint8_t variant;
	bool short_address; /* the sum wraps at 32 bits, before the segment is added */
};

/* Decodes the start of `code`, which lies at `address`. */
struct operation operation_decode(struct stubs *stubs, struct bytes code, uint64_t address);

static inline bool
operation_ends_block(const struct operation *operation)
{
	return operation->kind >= OP_JUMP;
}

/* Widens the signed number in the low `size` bytes. */
static inline uint64_t
sign_extend(uint64_t value, size_t size)
{
	const size_t shift = 64 - 8 * size;

	return (uint64_t)((int64_t)(value << shift) >> shift);
}
