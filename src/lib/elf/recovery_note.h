/*
 * What elfrecover says about the symbols and relocations that it added to a file.  Those speak for
 * themselves wherever they can: a cold part is PARENT.cold, a vtable is an object named _ZTV...,
 * and a jump table or a table of labels has a relocation for each entry.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/elf/image.h"

#define RECOVERY_SECTION ".note.ocolos.recovery"

/* Each doubted function has one more name, which begins so, for one pattern to match them all. */
#define RECOVERY_STAY_PREFIX "__ocolos_stay_"

/* Why a function must not be moved.  The numbers are stored. */
enum doubt {
	DOUBT_NONE,
	DOUBT_NO_UNWIND_ENTRY,
	DOUBT_UNDECODABLE,
	DOUBT_DATA_IN_CODE,
	DOUBT_SEVERAL_ENTRIES,
	DOUBT_UNKNOWN_JUMP,
	DOUBT_UNBOUNDED_TABLE,
	DOUBT_UNCLEAR_PARENT,
	DOUBT_LABEL_ESCAPES,
	DOUBT_RUNS_ON,
	DOUBT_RELOCATED_AT_START,
	DOUBT_TIED,
	DOUBT_UNREACHED_CODE,
	DOUBT_COUNT,
};

/* A phrase such as "a jump table with no proved end". */
const char *doubt_text(enum doubt doubt);

struct doubted_function {
	uint64_t address;
	enum doubt doubt;
};

/* Only this many of a function's first bytes can be overwritten by a jump. */
enum { RECOVERY_ENTRY_BYTES = 16 };

struct recovery_note {
	bool is_recovered; /* false for a file with no such note, which leaves no doubt */
	/*
	 * Every pointer to code has its relocation, and nothing else has one.  Without this a
	 * BOLTed copy is only fit to be swapped in, not to be started.
	 */
	bool has_exact_pointers;
	/* Local functions bear their true names.  Without this, a missing name proves nothing. */
	bool has_real_names;
	VEC(struct doubted_function) doubted; /* ascending; BOLT must skip them */
	/*
	 * Ascending: addresses among the first RECOVERY_ENTRY_BYTES of a function, past its start,
	 * at which execution may arrive in a way that no relocation shows.  No jump may cover one.
	 */
	VEC(uint64_t) ways_in;
};

/* Succeeds for an image without the note too.  After a failure, call recovery_note_deinit(). */
MUST_CHECK bool recovery_note_read(struct recovery_note *note, const struct image *image);
MUST_CHECK bool recovery_note_parse(struct recovery_note *note, struct bytes descriptor);
void recovery_note_deinit(struct recovery_note *note);

/* Appends the whole ELF note. */
void recovery_note_write(const struct recovery_note *note, struct buffer *out);

/* Why the function that starts at `address` must stay, or DOUBT_NONE. */
enum doubt recovery_note_doubt(const struct recovery_note *note, uint64_t address);

/* Whether the image lacks the symbols or the relocations that llvm-bolt needs to move functions. */
bool image_needs_recovery(const struct image *image);
