/*
 * What the loop keeps for one build, however many processes run it: its original, its profiles and
 * its layouts.  They are files of one directory, named from the loop's.
 */
#pragma once

#include <stdint.h>

#include "lib/elf/image.h"

#define BUILDS_DIRECTORY "builds"

enum { HALVES = 2 };

enum build_file {
	FILE_ORIGINAL,     /* a private copy of the mapped file, recovered if need be */
	FILE_KEPT_PROGRAM, /* NAME.bolt: the kept layout, if it is also fit to be started */
	FILE_KEPT_LAYOUT,  /* the kept layout, if it is not */
	FILE_NEW_LAYOUT,
	FILE_FRESH, /* the halves of this round */
	FILE_HISTORY = FILE_FRESH + HALVES,
	FILE_MERGED = FILE_HISTORY + HALVES, /* the sum of the histories */
	FILE_IN_USE,                         /* what the kept layout was made from */
	FILE_REJECTED,                       /* what the last layout to be undone was made from */
	BUILD_FILES,
};

/* Two serial numbers that stand for no BOLTed file. */
enum { ANY_LAYOUT, ORIGINAL_LAYOUT };

/* Which layout processes are to run.  The path belongs to the build. */
struct choice {
	uint64_t serial;
	const char *path; /* NULL for the two above */
};

struct build {
	char *name;      /* of the mapped file */
	char *directory; /* "." for the executable of a loop that serves one process */
	char *files[BUILD_FILES];
	unsigned users;   /* objects that map it */
	uint64_t samples; /* of the catalog's */
	bool is_taken_on;
	bool is_foreign;         /* another user may have had a hand in its file or its profile */
	uint64_t retry_round;    /* after a refusal, the round in which to try it again */
	char *bolt_flags;        /* one a line; NULL until they are needed */
	bool skips_transactions; /* since BOLT has spoilt one */

	struct choice kept;   /* ORIGINAL_LAYOUT if there is none */
	struct choice wanted; /* what its processes should run now */
};

/* Takes up what an earlier loop left in the directory, which need not exist. */
struct build *build_create(const char *name, const char *directory);
void build_destroy(struct build *build);

/* Whether the directory holds the original of a build other than the image's. */
bool build_belies(const struct build *build, const struct image *image);

/* Removes all of its files. */
void build_forget(struct build *build);

/* Gives a BOLTed file a serial number that no other layout has had. */
struct choice choice_of_file(const char *path);

static inline struct choice
choice_of_original(void)
{
	return (struct choice){ORIGINAL_LAYOUT, NULL};
}
