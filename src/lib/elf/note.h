/* What our own ELF notes share: an owner, and a descriptor that starts with a 32-bit version. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/diag.h"

#define NOTE_OWNER "OCOLOS"

enum {
	NOTE_GENERATION = 1,
	NOTE_ORIGINAL = 2,
	NOTE_PATCH_TABLE = 3,
	NOTE_RECOVERY = 4,
	NOTE_SOURCE = 5
};

/* Reads the version, and fails unless it is `known`. */
static inline MUST_CHECK bool
note_check_version(struct cursor *descriptor, const char *section, uint32_t known)
{
	const uint32_t version = cursor_u32(descriptor);

	return version == known ||
	       fail("%s has version %u, and this release reads version %u; upgrade ocolos-tools",
		    section, version, known);
}

/* One ELF note. */
void buffer_put_note(struct buffer *buffer, const char *owner, uint32_t type,
		     struct bytes descriptor);
