/*
 * Points vtables straight at a generation, which saves each virtual call a jump through the
 * original text.  C++ has no way to read a slot, and a plan lists only functions whose address
 * occurs nowhere else, so no pointer that the program holds can differ.  Any mixture is valid.
 */
#pragma once

#include "ocolos-swap/patch/entry_jumps.h"

struct vtable_patch {
	VEC(struct span) spans; /* still to be written */
	struct buffer bytes;
	size_t redirected; /* slots that will lead into the generation */
};

/* Does all that can be done while the target runs.  With NULL it restores the original slots. */
MUST_CHECK bool vtable_patch_prepare(struct vtable_patch *patch, const struct process *process,
				     const struct object *generation);
void vtable_patch_deinit(struct vtable_patch *patch);

/* No thread may be running, since the kernel does not promise to write a word in one piece. */
MUST_CHECK bool vtable_patch_apply(struct vtable_patch *patch, const struct process *process);
