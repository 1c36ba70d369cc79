/*
 * The instructions of one file of a program, decoded only where samples lead.  A "site" is an
 * instruction that may transfer control; an "event" is any site but a direct jump.
 */
#pragma once

#include "lib/arch/insn.h"
#include "lib/bolt/bat_reverse.h"

struct code {
	const struct program *program;
	const struct layout *layout; /* NULL for the original */
	const struct image *image;
	struct table sites;
	struct table reverse_tables;
};

void code_init(struct code *code, const struct program *program, const struct layout *layout);
void code_deinit(struct code *code);

/* The first site at or after the address, within its function or fragment. */
bool code_next_site(struct code *code, uint64_t address, struct instruction *ret);

/* The first event that runs from the address on, direct jumps being followed. */
bool code_next_event(struct code *code, uint64_t address, struct instruction *ret);

/* The reverse BAT of a moved function, valid until the next call. */
const struct reverse_table *code_reverse_table(struct code *code, const struct fragment *hot);

/* No real chain of direct jumps is longer, and `jmp .` has no end. */
enum { MOST_JUMPS_IN_A_ROW = 64 };
