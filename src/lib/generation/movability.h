/* What an original alone says about moving each of its functions. */
#pragma once

#include "lib/bolt/program.h"
#include "lib/generation/obstacle.h"
#include "lib/generation/pointers.h"

struct function_facts {
	enum obstacle obstacle; /* why it must keep its code; OBSTACLE_NONE if it need not */
	uint16_t entered;       /* bit N: execution can arrive N bytes in, other than in sequence */
	bool holds_table;       /* a jump table's address may stay in a register during a call */
	bool has_labels_in_data; /* as absolute addresses, other than a switch's */
	bool begins_transaction;
	bool is_in_vtable;
	bool is_pointed_to; /* by anything but a vtable */
};

struct movability {
	const struct program *program;
	struct slots slots;
	struct function_facts *facts; /* parallel to the program's functions */
};

/*
 * Reads all of the program's code.  Fails where slots_available() does, and may then be given to
 * movability_deinit().
 */
MUST_CHECK bool movability_init(struct movability *movability, const struct program *program);
void movability_deinit(struct movability *movability);

static inline struct function_facts *
facts_of(const struct movability *movability, const struct function *function)
{
	return &movability->facts[function - movability->program->functions.items];
}

/* Keeps the function on its original code.  The first reason given is the one reported. */
void movability_leave(struct movability *movability, const struct function *function,
		      enum obstacle obstacle);

/* Where a jump to the function's new code can be written, or why none can. */
enum obstacle movability_entry(const struct movability *movability, const struct function *function,
			       uint64_t *ret_address);
