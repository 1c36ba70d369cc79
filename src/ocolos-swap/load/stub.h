/*
 * The only code of ours that a target ever runs.
 *
 * One register write sends a held thread into the stub.  The stub moves to a stack of its own,
 * runs one routine, and then restores the signal mask and every register from a frame below the
 * thread's red zone.  It needs no tracer to finish, so a tracer may die at any instruction.
 *
 * It does not end in rt_sigreturn, which would make the kernel forget what is left of an
 * interrupted sleep, and fail that sleep with EINTR.
 */
#pragma once

#include <sys/user.h>

#include <limits.h>

#include "lib/base/cursor.h"

/* A routine's result is 0, a negated errno value, or the address of a message. */
enum stub_routine {
	STUB_DLOPEN, /* dlopen(path), undone if the file lands anywhere but at its own address */
	STUB_MAP,    /* mmap(address, size) of path, then register_frame_info(eh_frame) */
	STUB_ADVISE, /* madvise(address, size, advice) */
};

struct stub_arguments {
	uint64_t address, size, advice;
	uint64_t eh_frame, register_frame_info; /* 0 if the program has no unwinder */
	uint64_t dlopen, dlclose, dlerror, errno_location;
	char path[PATH_MAX];
};

struct stub_frame {
	struct user_regs_struct regs;
	uint64_t signal_mask;
	struct stub_arguments arguments;
};

enum { STUB_STACK_SIZE = 256 * 1024 };

/* Position-independent. */
struct bytes stub_code(void);

/* Whether this processor can run it. */
bool stub_is_supported(void);

/* The bytes of the frame that are in use, and where they go on the stack of such a thread. */
size_t stub_frame_size(const struct stub_frame *frame);
uint64_t stub_frame_address(const struct stub_frame *frame);

/* The registers that start a routine, for a stub at `stub`. */
struct user_regs_struct stub_entry_regs(uint64_t stub, enum stub_routine routine,
					const struct stub_frame *frame);

/* Whether a thread at a system call is making the stub's last one; if so, the routine's result. */
bool stub_has_finished(uint64_t stub, const struct user_regs_struct *regs, int64_t *ret);
