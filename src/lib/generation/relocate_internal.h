/* What relocation_init() and its steps share. */
#pragma once

#include "lib/bolt/layout.h"

struct fixup;
struct relocation;
struct table_reference;

bool in_block(const struct relocation *relocation, uint64_t address, uint64_t size);
/* The function whose new code begins at this address, or NULL. */
const struct function *entry_at(const struct relocation *relocation, uint64_t address);
/* A field of up to 8 bytes, sign-extended; 0 if it is outside the block. */
int64_t block_read(const struct relocation *relocation, uint64_t place, uint8_t size);
void block_add(struct relocation *relocation, uint64_t place, uint8_t size, uint64_t addend);
/* Call it once the field has its final value.  False if such a field cannot be shifted. */
bool add_fixup(struct relocation *relocation, struct fixup fixup);

/* Whether the address is just past the function's new code, where unreachable blocks may lie. */
bool ends_at(const struct layout *layout, const struct function *function, uint64_t address);
/* Whether one of the user's jump tables lies at that address in the block; sets its kind. */
bool recognise_table(const struct relocation *relocation, struct table_reference *table);

/* These find fixups, links and obstacles, in this order. */
void relocate_code(struct relocation *relocation);
void relocate_tables(struct relocation *relocation);
void relocate_exception_tables(struct relocation *relocation);
/* These need to know what is left. */
void copy_tables(struct relocation *relocation);
/* Replaces BOLT's unwind tables with ones for the code that is kept. */
MUST_CHECK bool rebuild_unwind_tables(struct relocation *relocation);
