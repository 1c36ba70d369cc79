/* The variants of one build: its original, and each BOLTed file and generation that is met. */
#pragma once

#include "lib/replay/counterpart.h"

/*
 * A code address is a link-time address with its variant's number in the top bits.  The two
 * special ones have the number of no variant.
 */
enum { LINK_ADDRESS_BITS = 48, MOST_VARIANTS = 4096 };
enum { CODE_OUTSIDE = 0, CODE_NONE = 1 };

struct variant {
	uint64_t base;      /* add a link-time address to get a code address */
	struct image image; /* until the layout is read, which a generation's is on first use */
	struct layout layout;
	struct decoded_file code;
	char *fault; /* why samples in this file cannot be read, or NULL */
	char *owner; /* of a generation that is gone: the NAME in NAME.genN.so */
};

struct variants_options {
	const char *original_path; /* or NULL to search */
	bool ignore_build_id;
	bool needs_bat; /* the named file must not be the original */
};

struct variants {
	struct variants_options options;
	struct program program;
	struct block_finder blocks;
	struct origin origin;
	VEC(struct variant *) all; /* the original first; none until the build is known */
	struct variant *named;     /* the file that the user named, or that stands in for it */
	VEC(char *) file_names;    /* under which the build is known or was mapped */
	const char *fault;         /* of the first variant that a sample was in and that has one */
	const char *doubt;         /* the same, for a generation that seems to be another build's */
};

/*
 * `path` names the original, a BOLTed file or a generation.  With neither it nor an original in
 * the options, there are no variants until variants_start().
 */
MUST_CHECK bool variants_init(struct variants *variants, const char *path,
			      const struct variants_options *options);
void variants_deinit(struct variants *variants);

/* Takes over the image as the named file.  If its original cannot be had, nothing has changed. */
MUST_CHECK bool variants_start(struct variants *variants, struct image *image);

/* The build must be known, here and below. */
static inline struct variant *
variants_original(const struct variants *variants)
{
	return variants->all.items[0];
}

static inline const struct image *
variant_image(const struct variant *variant)
{
	return variant->code.image ?: &variant->image;
}

/* The named file, or the original if that is a generation: what a process could be started from. */
static inline struct variant *
variants_mappable(const struct variants *variants)
{
	return variants->named->layout.is_generation ? variants_original(variants)
						     : variants->named;
}

/* The variant with the image's contents, or NULL.  A new one takes the image over. */
MUST_CHECK bool variants_recognise(struct variants *variants, struct image *image,
				   struct variant **ret);

/*
 * Adds a stand-in for a mapped file that cannot be used; NULL on failure.  With `by_name`, nothing
 * but a name of the form NAME.genN.so says that it is a generation, and of which build.
 */
struct variant *variants_add_unreadable(struct variants *variants, const char *path,
					const char *reason, bool by_name);

/* Notes the last part of a path at which a variant was mapped. */
void variants_add_file_name(struct variants *variants, const char *path);

/* An address in the code that holds it; no code for an address outside all functions. */
struct location {
	struct decoded_file *code;
	uint64_t address;
};

/*
 * Old addresses in a BOLTed file are located in the original.  One in a variant that cannot be
 * read sets the fault: a profile would lack the code that matters most.
 */
struct location variants_locate(struct variants *variants, uint64_t code_address);
