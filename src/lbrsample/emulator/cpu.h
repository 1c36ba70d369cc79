/* The registers of the thread that is being emulated. */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

/* In the processor's own order.  The last three let every address be one plain sum. */
enum cpu_register {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	ALWAYS_ZERO,
	FS_BASE,
	GS_BASE,
	REGISTER_COUNT
};

/* Where "lahf; seto %al" leaves each flag, which is the form that we keep them in. */
enum {
	FLAG_OVERFLOW = 0x0001,
	FLAG_CARRY = 0x0100,
	FLAG_PARITY = 0x0400,
	FLAG_ZERO = 0x4000,
	FLAG_SIGN = 0x8000,
};

enum { XMM_BYTES = 16, YMM_BYTES = 32, ZMM_BYTES = 64, VECTOR_COUNT = 32, MASK_COUNT = 8 };
/* The vector registers that exist without AVX-512. */
enum { LOW_VECTOR_COUNT = 16 };

struct cpu {
	uint64_t registers[REGISTER_COUNT];
	uint64_t ip;
	uint32_t flags;
	bool backwards;        /* the direction flag */
	unsigned transactions; /* how deeply nested; a stop aborts any, so none at first */
	uint64_t masks[MASK_COUNT];
	alignas(ZMM_BYTES) uint8_t vectors[VECTOR_COUNT][ZMM_BYTES];
	/* The x87 registers and MXCSR, which stay in the host's own while a burst lasts. */
	alignas(XMM_BYTES) struct user_fpregs_struct floating;
};

/* How wide this machine's vector registers are. */
unsigned cpu_vector_bytes(void);

/* Whether a thread with these registers is running 64-bit code. */
bool cpu_in_long_mode(const struct user_regs_struct *regs);

/* Whether it entered the kernel by a system call, and not by an interrupt. */
bool cpu_in_system_call(const struct user_regs_struct *regs);

/* Copies the registers of a thread that we hold, of which `regs` are the general ones. */
bool cpu_load(struct cpu *cpu, pid_t tid, const struct user_regs_struct *regs);

/* Saves the host's x87 registers and MXCSR, and replaces them. */
void cpu_exchange_floating(struct user_fpregs_struct *save, const struct user_fpregs_struct *load);
