/*
 * Where the files that a target maps are kept:
 *
 *	STORE/PID-START/NAME.genN.so	what the process maps
 *	STORE/shared/KEY-USER-ADDRESS	a hard link to it, for the next process that can use it
 *
 * STORE is looked up as the target sees the file system, since perf and gdb look there.  Where that
 * is read-only or not to be trusted, it is looked up as we see it.
 *
 * These files are code that the target runs, so nobody else may be able to change what their paths
 * mean.  No link is followed, and every directory on the way must belong to root or to us and be
 * closed to others' writes (or sticky).
 */
#pragma once

#include "ocolos-swap/process/process.h"

struct store {
	char *root, *path; /* of STORE and of the process's directory */
	uid_t user;        /* the target's */
	gid_t group;
	bool is_reachable; /* the target can open its files by their paths */
	int view;          /* the root directory from which the paths lead */
	int volume;        /* STORE, or the nearest of its ancestors while it is yet to be made */
	int root_fd, fd, shared_fd; /* -1 while they are yet to be made */
};

#define STORE_INIT                                                                                 \
	((struct store){.view = -1, .volume = -1, .root_fd = -1, .fd = -1, .shared_fd = -1})

/* Checks as much as exists, and creates nothing.  `root` is absolute, or NULL for the default. */
MUST_CHECK bool store_open(struct store *store, const struct process *process, const char *root);
void store_deinit(struct store *store);

/* Whether a file of this size could be added, by removing what nobody uses if need be. */
MUST_CHECK bool store_check_room(const struct store *store, uint64_t size);

/* Makes or replaces a file that the target can read.  Zeros follow the contents up to `size`. */
MUST_CHECK bool store_add(struct store *store, const char *name, struct bytes contents,
			  uint64_t size);
void store_remove(const struct store *store, const char *name);

/* Opens one of the process's files for reading; -1 after a failure. */
MUST_CHECK int store_open_file(const struct store *store, const char *name);

/* The first free name for a generation of the object, to be freed. */
char *store_unused_name(const struct store *store, const struct process *process,
			const struct object *object);

/* Offers a file to other processes of the same user.  Failing to is no failure. */
void store_share(const struct store *store, const char *name, const char *key, uint64_t address);

/* Calls `take` on each file that is offered under KEY or KEY-MORE, until it gives true. */
bool store_find_shared(const struct store *store, const char *key,
		       bool (*take)(const struct image *, uint64_t address, void *context),
		       void *context);

/* Like store_add() for an offered file.  If that has gone, the failure is a FAILURE_BUSY. */
MUST_CHECK bool store_link(struct store *store, const char *key, uint64_t address,
			   const char *name);
