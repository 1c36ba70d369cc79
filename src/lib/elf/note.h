/* What our own ELF notes share: an owner, and a descriptor that starts with a 32-bit version. */
#pragma once

#include "lib/cursor.h"
#include "lib/diag.h"

#define NOTE_OWNER "OCOLOS"

enum { NOTE_GENERATION = 1, NOTE_ORIGINAL = 2, NOTE_PLAN = 3 };

/* Reads the version, and fails unless it is `known`. */
static inline MUST_CHECK bool
note_check_version(struct cursor *descriptor, const char *section, uint32_t known)
{
	const uint32_t version = cursor_u32(descriptor);

	return version == known ||
	       fail("%s has version %u, and this release reads version %u; upgrade ocolos-tools",
		    section, version, known);
}
