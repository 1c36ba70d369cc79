/* What is known of the registers at one place in a function, and how instructions change it. */
#pragma once

#include "lib/arch/jump_table.h"
#include "lib/arch/x86/jump_table_step.h"

/*
 * The stages of a dispatch.  A call that never returns makes paths meet that never do, so where
 * paths disagree the later stage is believed.  That can only add to a table's reach.
 */
enum stage {
	STAGE_COMPUTED, /* by arithmetic that is not a dispatch's */
	STAGE_OPAQUE,
	STAGE_ADDRESS, /* a constant, which may be a table's */
	STAGE_ENTRY,   /* a distance, read from a table */
	STAGE_CASE,    /* where an entry leads */
};

/* A table goes by its index plus TABLE_FIRST. */
enum { TABLE_UNKNOWN, TABLE_NONE_OF_OURS, TABLE_SEVERAL, TABLE_FIRST };

#define NO_LIMIT UINT32_MAX

struct value {
	uint32_t limit;       /* its low 32 bits are at most this */
	uint32_t index_limit; /* of the index that an entry or a case was read with */
	uint32_t table;
	/* Values of one origin are the same number, cut to their `origin_bits`.  0 is none. */
	uint32_t origin;
	uint16_t low_limit; /* its `low_bits` are at most this */
	uint8_t low_bits, origin_bits;
	uint8_t stage;
};

struct machine_state {
	struct value values[GENERAL_REGISTERS + 1];
	struct memory_operand compared_memory;
	uint8_t compared_memory_bits; /* 0 if there is none */
	struct {
		uint32_t origin; /* 0 if the flags come from no comparison that we know */
		uint32_t constant;
		uint8_t bits;
	} comparison;
};

struct table_list {
	struct jump_table *items;
	size_t count;
};

/* Knows nothing. */
void state_init(struct machine_state *state);

/* Keeps what holds on both paths, and returns whether that changed the state. */
bool state_merge(struct machine_state *state, const struct machine_state *other);

/* `number` is not 0, and tells the step from the function's others. */
void state_advance(struct machine_state *state, const struct stepper *step, uint32_t number,
		   struct table_list tables);

/* Learns that a branch's condition holds. */
void state_assume(struct machine_state *state, uint8_t condition);

/* The value of the step's source. */
struct value state_read(const struct machine_state *state, const struct stepper *step,
			struct table_list tables);
