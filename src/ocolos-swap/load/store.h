/*
 * Where generation files live: STORE/PID-START/NAME.genN.so, as the target sees the file system.
 *
 * A generation is code that the target runs, so nobody else may be able to change what its path
 * means.  No link is followed, and every directory on the way must belong to root or to us and be
 * closed to others' writes (or sticky).
 */
#pragma once

#include "ocolos-swap/process/process.h"

struct store {
	char *path;  /* of the process's directory, in the target's name space */
	int root_fd; /* STORE */
	int fd;      /* the process's directory */
};

#define STORE_INIT                                                                                 \
	{                                                                                          \
		.root_fd = -1, .fd = -1                                                            \
	}

/* `root` is an absolute path, or NULL for the default.  Creates what is missing. */
MUST_CHECK bool store_open(struct store *store, const struct process *process, const char *root);
/* Makes the same checks on as much as exists, and creates nothing. */
MUST_CHECK bool store_check(const struct process *process, const char *root);
void store_deinit(struct store *store);

/* A new file that the target can read, open for writing; -1 after a failure. */
MUST_CHECK int store_create(const struct store *store, const struct process *process,
			    const char *name);
void store_remove(const struct store *store, const char *name);

/* Removes the files of dead processes, except those that a surviving child has mapped. */
void store_clean(const struct store *store);

/* The first free name of a generation with this number or a higher one, to be freed. */
char *store_unused_name(const struct store *store, const struct process *process, unsigned number);
