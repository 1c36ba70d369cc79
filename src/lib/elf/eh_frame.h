/* Readers of unwind tables (.eh_frame) and of the exception tables (LSDAs) that they point to. */
#pragma once

#include "lib/elf/image.h"

/* DWARF's pointer encodings: a format, to which one base may be added. */
enum {
	EH_ABSOLUTE = 0x00,
	EH_ULEB = 0x01,
	EH_UDATA2 = 0x02,
	EH_UDATA4 = 0x03,
	EH_UDATA8 = 0x04,
	EH_SLEB = 0x09,
	EH_SDATA2 = 0x0a,
	EH_SDATA4 = 0x0b,
	EH_SDATA8 = 0x0c,
	EH_FORMAT_MASK = 0x0f,
	EH_PC_RELATIVE = 0x10,
	EH_DATA_RELATIVE = 0x30,
	EH_BASE_MASK = 0x70,
	EH_OMITTED = 0xff,
};

/* Bytes, and the address of the first. */
struct located_bytes {
	struct bytes bytes;
	uint64_t address;
};

struct eh_pointer {
	uint64_t place; /* the address of its first byte */
	uint64_t value; /* what it names; 0 if it is null or omitted */
	uint8_t size;   /* 0 if it is omitted or in LEB128, and so cannot be rewritten */
	bool is_relative;
};

/* An FDE with its CIE.  The regions begin with the length field. */
struct eh_function {
	struct located_bytes fde, cie;
	struct eh_pointer start, lsda, personality;
	uint64_t size;
};

struct eh_frame {
	VEC(struct eh_function) functions; /* in stored order */
};

/* Reads to the end of the section, past any terminator. */
MUST_CHECK bool eh_frame_parse(struct eh_frame *frame, struct located_bytes section);
/* An image with no .eh_frame has no functions. */
MUST_CHECK bool eh_frame_read(struct eh_frame *frame, const struct image *image);
void eh_frame_deinit(struct eh_frame *frame);

struct lsda {
	struct eh_pointer base; /* of the landing pads; the function's start if it is omitted */
	VEC(struct eh_pointer) landing_pads; /* with the base added */
	VEC(struct eh_pointer) types;        /* up to the last one that an action names */
};

/* The table begins the region and may end anywhere in it. */
MUST_CHECK bool lsda_parse(struct lsda *lsda, struct located_bytes table, uint64_t function_start);
MUST_CHECK bool lsda_read(struct lsda *lsda, const struct image *image,
			  const struct eh_function *function);
void lsda_deinit(struct lsda *lsda);
