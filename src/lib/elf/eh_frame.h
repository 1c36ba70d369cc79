/* A reader of unwind tables (.eh_frame). */
#pragma once

#include "lib/elf/eh_pointer.h"
#include "lib/elf/image.h"
#include "lib/elf/lsda.h"

/* An FDE with its CIE.  The regions begin with the length field. */
struct eh_function {
	struct located_bytes fde, cie;
	struct eh_pointer start, lsda, personality;
	uint64_t size;
	bool starts_in_frame; /* the stack at its start is not as a call leaves it */
};

struct eh_frame {
	VEC(struct eh_function) functions; /* in stored order */
};

/* Reads to the end of the section, past any terminator. */
MUST_CHECK bool eh_frame_parse(struct eh_frame *frame, struct located_bytes section);
/* An image with no .eh_frame has no functions. */
MUST_CHECK bool eh_frame_read(struct eh_frame *frame, const struct image *image);
void eh_frame_deinit(struct eh_frame *frame);

/* The exception table of a function that has one. */
MUST_CHECK bool lsda_read(struct lsda *lsda, const struct image *image,
			  const struct eh_function *function);
