/*
 * BOLT's new code and tables, cut loose from BOLT's copy of the rest.  They stay at BOLT's
 * addresses, as one block, along with a list of the fields that change when the block is shifted.
 */
#pragma once

#include "lib/arch/arch.h"
#include "lib/base/buffer.h"
#include "lib/bolt/layout.h"
#include "lib/elf/eh_frame.h"
#include "lib/generation/movability.h"

struct fixup {
	uint64_t place;
	uint8_t size;
	enum {
		FIXUP_OUTWARD, /* the distance from the block to something in the executable */
		FIXUP_INWARD,  /* the absolute address of something in the block */
	} kind;
};

/* A reference from one function's new code to another's. */
struct link {
	const struct function *from, *to;
	struct {
		uint64_t place; /* 0 unless it can be pointed at the original entry instead */
		uint64_t target;
	} call;
};

/* A reference to a jump table. */
struct table_reference {
	uint64_t address;
	const struct function *user;
	bool is_absolute;
};

/* A switch in the new code that still names a table of the original. */
struct dispatch {
	uint64_t place; /* of the table's address */
	uint64_t table;
};

struct relocation {
	const struct layout *layout;
	struct movability movability; /* the obstacles met in the new code are added to it */
	uint64_t start;               /* a multiple of the page size */
	struct buffer block;
	VEC(const struct section *) sections; /* BOLT's, with code, jump tables or LSDAs */
	struct address_range eh_frame, eh_frame_header, copied_tables;
	VEC(struct fixup) fixups;
	int64_t least_shift, greatest_shift; /* beyond these, a field overflows */
	VEC(struct link) links;
	VEC(struct table_reference) tables; /* in the block */
	VEC(struct dispatch) dispatches;
	struct eh_frame unwind; /* BOLT's, for old and new code */
};

/* The layout must outlive the relocation.  A failed one may be given to relocation_deinit(). */
MUST_CHECK bool relocation_init(struct relocation *relocation, const struct layout *layout);
void relocation_deinit(struct relocation *relocation);

/* Whether the generation runs this code of BOLT's, which may be NULL. */
bool relocation_keeps(const struct relocation *relocation, const struct fragment *fragment);

/* Narrows the range of shifts so that `distance` plus the shift fits in 32 signed bits. */
void relocation_limit(struct relocation *relocation, int64_t distance);

/* Makes `copy`, a copy of the block, fit to run `shift` bytes further from the executable. */
void relocation_apply(const struct relocation *relocation, int64_t shift, uint8_t *copy);
