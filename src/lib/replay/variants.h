/* A program's family: the original, and each BOLTed file and generation of it that is met. */
#pragma once

#include "lib/perf/record.h"
#include "lib/replay/counterpart.h"

/*
 * A place is a link-time address with its file's number in the top bits.  Both special places
 * have the number of no file.
 */
enum { PLACE_ADDRESS_BITS = 48, MOST_MEMBERS = 4096 };
enum { PLACE_OUTSIDE = 0, PLACE_NONE = 1 };

struct member {
	uint64_t place_base; /* add a link-time address to get a place */
	struct image image;  /* until the layout is read, which a generation's is on first use */
	struct layout layout;
	struct code code;
	char *unusable; /* why samples in this file cannot be read, or NULL */
};

struct family_options {
	const char *original_path; /* or NULL to search */
	const char *symfs;         /* a directory with copies of mapped files, or NULL */
	bool ignore_build_id;
	bool needs_bat; /* the named file must not be the original */
};

struct family {
	struct family_options options;
	struct program program;
	struct block_finder blocks;
	struct origin origin;
	VEC(struct member *) members; /* the original first; none until the program is known */
	struct member *named;         /* the file that the user named, or the first one mapped */
	bool discovered;              /* nobody named the program: it was taken from a mapping */
	struct table verdicts;        /* on mapped files */
	char *near_miss;              /* why a file that looked like a member is none, or NULL */
};

/*
 * `path` names the original, a BOLTed file or a generation.  With neither it nor an original in
 * the options, the program is the first executable with symbols that family_identify() is shown.
 */
MUST_CHECK bool family_init(struct family *family, const char *path,
			    const struct family_options *options);
void family_deinit(struct family *family);

/* The family must have a member. */
static inline struct member *
family_original(const struct family *family)
{
	return family->members.items[0];
}

static inline const struct image *
member_image(const struct member *member)
{
	return member->code.image ?: &member->image;
}

struct identity {
	struct member *member; /* NULL for a file that is none of the family's */
	uint64_t bias;         /* run-time less link-time address, if the mapping has a length */
	bool was_read;         /* the file itself was seen, and not just its name */
};

/* Which member a mapped file is.  Fails if it makes the choice of program ambiguous. */
MUST_CHECK bool family_identify(struct family *family, const struct perf_mapping *mapping,
				struct identity *ret);

/* An address in the code that holds it; no code for an address outside all functions. */
struct location {
	struct code *code;
	uint64_t address;
};

/*
 * Old addresses in a BOLTed file are located in the original.  A place in a member that cannot be
 * read ends the program, since the profile would lack the code that matters most.
 */
struct location family_locate(struct family *family, uint64_t place);
