/*
 * The instructions of one variant, decoded only where samples lead.  An "event" is any control
 * instruction but a direct jump.
 */
#pragma once

#include "lib/arch/arch.h"
#include "lib/bolt/bat_reverse.h"

struct decoded_file {
	const struct program *program;
	const struct layout *layout; /* NULL for the original */
	const struct image *image;
	struct table controls;
	struct table reverse_tables;
};

void decoded_file_init(struct decoded_file *code, const struct program *program,
		       const struct layout *layout);
void decoded_file_deinit(struct decoded_file *code);

/* The first control instruction at or after the address, within its function or fragment. */
bool next_control(struct decoded_file *code, uint64_t address, struct instruction *ret);

/* The first event that runs from the address on, direct jumps being followed. */
bool next_event(struct decoded_file *code, uint64_t address, struct instruction *ret);

/* The reverse BAT of a moved function, valid until the next call. */
const struct reverse_table *reverse_table_of(struct decoded_file *code, const struct fragment *hot);

/* The function whose entry may have been patched at this address, by BOLT or by a swap; or NULL. */
const struct function *patch_point_of(const struct decoded_file *code, uint64_t address);
