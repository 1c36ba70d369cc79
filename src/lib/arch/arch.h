/* What the rest of the tree may know of the processor and its ELF conventions. */
#pragma once

#include "lib/arch/insn.h"

enum {
	PAGE_BYTES = 4096,
	TRAP_BYTE = 0xcc,
	ENTRY_JUMP_LENGTH = 5,
	LONGEST_ENTRY_MARKER = 4,
};

/* The length of the endbr64 that starts the code, or 0.  Indirect calls must land on it. */
size_t entry_marker_length(struct bytes code);

/* A jump at `address` to `target`, which must lie within 2 GiB. */
void jump_encode(uint8_t ret[ENTRY_JUMP_LENGTH], uint64_t address, uint64_t target);
/* Where such a jump leads; false if the bytes are none. */
bool jump_decode(const uint8_t bytes[ENTRY_JUMP_LENGTH], uint64_t address, uint64_t *ret);

/*
 * Copies the instruction that starts `code`, at `from`, so that it does the same at `to`.  False
 * for a short branch, a call, a trap, or an operand out of reach.  `out` takes LONGEST_INSTRUCTION
 * bytes.
 */
bool insn_displace(struct bytes code, uint64_t from, uint64_t to, uint8_t *out, size_t *ret_length);

/* Whether two copies of some code are the same, but for jumps written over `patched`. */
bool code_equal_but_for_jumps(struct bytes code, struct bytes patched);

/* The one word that an indirect call or jump reads; false unless `code` starts with that `flow`. */
bool branch_slot(struct bytes code, uint64_t address, enum flow flow, uint64_t *ret);

/* The size of each stub in a PLT section; linkers do not always record it. */
size_t plt_stub_size(struct bytes section);
/* The address of the GOT slot that a PLT stub jumps through; false if it is no such stub. */
bool plt_stub_slot(struct bytes stub, uint64_t address, uint64_t *ret);

/* What a relocation puts in its place. */
enum reloc_kind {
	RELOC_OTHER,
	RELOC_WORD,        /* symbol plus addend, in 64 bits */
	RELOC_NARROW,      /* the same in 32 bits, or as a distance from the GOT */
	RELOC_PC_RELATIVE, /* the same, less the place */
	RELOC_VIA_GOT,     /* the way to a GOT slot that holds the symbol */
	RELOC_GOT_SLOT,    /* at load time: the symbol, for the GOT or the PLT */
	RELOC_BIASED,      /* at load time: the load bias plus the addend */
};

enum reloc_kind reloc_kind_of(uint32_t type);
