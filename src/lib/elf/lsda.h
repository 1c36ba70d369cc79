/* A reader of the exception tables (LSDAs) that unwind tables point to. */
#pragma once

#include "lib/base/vec.h"
#include "lib/elf/eh_pointer.h"

struct lsda {
	struct eh_pointer base; /* of the landing pads; the function's start if it is omitted */
	VEC(struct eh_pointer) landing_pads; /* with the base added */
	VEC(struct eh_pointer) types;        /* up to the last one that an action names */
};

/* The table begins the region and may end anywhere in it. */
MUST_CHECK bool lsda_parse(struct lsda *lsda, struct located_bytes table, uint64_t function_start);
void lsda_deinit(struct lsda *lsda);
