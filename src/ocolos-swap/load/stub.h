/*
 * The code that a borrowed thread runs: one system call, and then the way back to its work.
 *
 * The tracer starts each call with one write of the registers, and starts the next when that one
 * returns.  Left to itself, the stub releases what was acquired and restores the thread, so the
 * tracer may die at any instruction.  It touches neither the stack, the flags nor the vector state.
 */
#pragma once

/* What the assembler must know of the structures below. */
#define STUB_SCRATCH_BYTES 4096
#define STUB_DESCRIPTORS_OFFSET 16
#define STUB_DESCRIPTOR_COUNT 3
#define STUB_FRAME_BYTES 104

#ifndef __ASSEMBLER__

#include <stdint.h>

/* It follows the code.  The tracer fills it in, and the stub only reads it. */
struct stub_frame {
	uint64_t rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rip;
	uint64_t signal_mask;
	uint64_t tid; /* of the thread that may be in the stub, or 0 */
};

_Static_assert(sizeof(struct stub_frame) == STUB_FRAME_BYTES, "the stub knows the frame");

extern const uint8_t stub_start[], stub_frame[];

/* Where to enter for a call.  With a scratch page, %rbx must hold its address. */
extern const uint8_t stub_call[];              /* there is none */
extern const uint8_t stub_call_for_scratch[];  /* the result is one */
extern const uint8_t stub_call_with_scratch[]; /* it lists descriptors to close */
extern const uint8_t stub_call_for_file[];     /* the same, and the result is the first of them */

/* Just after the last system call, which restores the signal mask. */
extern const uint8_t stub_unblocked[];

#endif
