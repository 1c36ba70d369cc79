/* The encoded pointers of unwind tables and exception tables. */
#pragma once

#include "lib/base/cursor.h"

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

/* 0 for LEB128 and for an unknown encoding. */
uint8_t eh_encoded_size(uint8_t encoding);

/* An unknown encoding makes the cursor bad.  `base` is the address of the cursor's first byte. */
uint64_t eh_read_number(struct cursor *cursor, uint8_t encoding);
struct eh_pointer eh_read_pointer(struct cursor *cursor, uint64_t base, uint8_t encoding);
