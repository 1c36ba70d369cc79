/* BOLT's profile format: a sum of records, read from files and written in a fixed order. */
#pragma once

#include <stdio.h>

#include "lib/input.h"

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

/* These add counts multiplied by `weight`.  They fail on overflow, and on mixing no_lbr in. */
MUST_CHECK bool fdata_read(struct fdata *fdata, struct input *input, double weight);
MUST_CHECK bool fdata_add_branch(struct fdata *fdata, struct fdata_location from,
				 struct fdata_location to, uint64_t mispredicts, uint64_t count,
				 double weight);
MUST_CHECK bool fdata_add_sample(struct fdata *fdata, struct fdata_location at, uint64_t count,
				 double weight);

/*
 * Brings each local name to one spelling and writes the profile; fails if it has no records.
 * `program` is the original that the profile describes, or NULL if that is not known.
 */
MUST_CHECK bool fdata_write(struct fdata *fdata, struct program *program, FILE *stream);
