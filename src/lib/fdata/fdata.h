/* BOLT's profile format: a sum of records, read from files and written in a fixed order. */
#pragma once

#include <stdio.h>

#include "lib/base/input.h"
#include "lib/fdata/ranking.h"

struct fdata;
struct program;

/* A place in the code.  The name is not escaped; NULL means outside any function. */
struct fdata_location {
	const char *name;
	uint64_t offset;
};

struct fdata *fdata_create(void);
void fdata_destroy(struct fdata *fdata);

/* Whether text that starts so is fdata rather than samples. */
bool fdata_recognise(const char *text, size_t size);

/*
 * These add counts multiplied by `weight`.  They fail if a sum passes what llvm-bolt can read, and
 * on mixing branches with no_lbr samples.
 */
MUST_CHECK bool fdata_read(struct fdata *fdata, struct input *input, double weight);
MUST_CHECK bool fdata_read_file(struct fdata *fdata, const char *path, double weight);
MUST_CHECK bool fdata_add_branch(struct fdata *fdata, struct fdata_location from,
				 struct fdata_location to, uint64_t mispredicts, uint64_t count,
				 double weight);
MUST_CHECK bool fdata_add_sample(struct fdata *fdata, struct fdata_location at, uint64_t count,
				 double weight);
MUST_CHECK bool fdata_absorb(struct fdata *fdata, const struct fdata *other);

/*
 * Names an event in the no_lbr header, since llvm-bolt weighs samples of cycles and instructions.
 * A name that is not one printable word is left out, and gives false with no failure recorded.
 */
bool fdata_add_event(struct fdata *fdata, struct text event);

/* Asks for the boltedcollection header, under which an edge may leave from the start of a block. */
void fdata_mark_bolted(struct fdata *fdata);

/* Whether it holds no_lbr samples in place of branches. */
bool fdata_is_no_lbr(const struct fdata *fdata);

/* The sum of the counts of its branches or samples; UINT64_MAX if it is more. */
uint64_t fdata_total(const struct fdata *fdata);

/* Shows each branch record, in no particular order.  The names live as long as the profile. */
typedef void fdata_branch_visitor(void *context, struct fdata_location from,
				  struct fdata_location to, uint64_t count);
void fdata_visit_branches(const struct fdata *fdata, fdata_branch_visitor *visit, void *context);

/* A branch to a function's start counts as an entry, and so does any no_lbr sample. */
void fdata_rank(const struct fdata *fdata, struct ranking *ranking);

/*
 * Brings each local name to one spelling and writes the profile; fails if it has no records.
 * `program` is the original that the profile describes, or NULL if that is not known.  Without it,
 * a name that is spelt both NAME/N and NAME/FILE/M is a failure.  The caller checks the stream.
 */
MUST_CHECK bool fdata_write(struct fdata *fdata, struct program *program, FILE *stream);

/* Writes a name as fdata spells it, which makes it one word. */
void fdata_print_name(const char *name, FILE *stream);
