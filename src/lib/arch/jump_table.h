/* Where a function's indirect jumps lead, found by following its registers along every path. */
#pragma once

#include "lib/base/cursor.h"

/* A function or one of its cold parts.  It must be instructions from end to end. */
struct code_range {
	struct bytes bytes;
	uint64_t address;
};

/* Something that the function names and that may be a jump table. */
struct jump_table {
	uint64_t address;
	uint8_t entry_size;      /* 4: distances from the table; 8: addresses */
	const uint64_t *targets; /* of all the entries that it can have */
	size_t target_count;
	/* The result: how many entries the code's checks let it reach.  0 if no jump uses it. */
	uint64_t reach;
};

/* The reach of a table whose index is not checked on some path. */
#define REACH_UNCHECKED (UINT64_C(1) << 32)

/* The indirect jumps that use none of the tables. */
struct other_jumps {
	bool through_pointer; /* a tail call, or a computed goto */
	bool not_understood;  /* the target is the result of arithmetic */
};

/* The ranges and the tables must ascend. */
struct other_jumps jump_tables_follow(const struct code_range *ranges, size_t range_count,
				      uint64_t entry, struct jump_table *tables,
				      size_t table_count);
