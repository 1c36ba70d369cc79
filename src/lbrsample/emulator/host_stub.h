/*
 * Arithmetic is left to the host's processor, which is also the target's.  A stub is a small
 * function that loads the emulated registers that one instruction names, runs it, and stores them.
 *
 * No byte of the target's is ever run.  Only instructions that compute, and do nothing else, get
 * a stub; they are encoded afresh; and their memory operand becomes a pointer from the caller.
 * Instructions that differ only in that operand's address share a stub.
 */
#pragma once

#include "lbrsample/emulator/host_safe.h"
#include "lib/base/diag.h"
#include "lib/base/table.h"

/* It may raise SIGFPE, SIGILL or SIGSEGV, where the real instruction would. */
typedef void stub_function(struct cpu *cpu, void *operand);

struct stubs {
	uint8_t *writable, *executable; /* two views of the same memory */
	size_t used;
	unsigned vector_bytes;
	struct table by_form;
};

MUST_CHECK bool stubs_init(struct stubs *stubs);
void stubs_deinit(struct stubs *stubs);

/* Forgets every stub.  It is time for that once they are crowded. */
void stubs_clear(struct stubs *stubs);
bool stubs_are_crowded(const struct stubs *stubs);

/* NULL if the instruction may not run on the host. */
stub_function *stubs_get(struct stubs *stubs, const struct decoded *decoded);

bool stubs_contain(const struct stubs *stubs, uint64_t address);
