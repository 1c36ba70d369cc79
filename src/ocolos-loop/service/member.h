/* What the loop keeps for one process of the service.  None of it is stored. */
#pragma once

#include "lib/proc/maps.h"
#include "lib/proc/service.h"
#include "ocolos-loop/build/build.h"

/*
 * A few patched bytes of an object's text, and the generation file that they lead to.  A process
 * that has both runs that layout, which is far cheaper to learn this way than from ocolos-swap.
 */
struct witness {
	uint64_t address; /* 0 if there is none */
	uint64_t bytes;
	uint64_t generation_inode; /* 0 if it is not known, which makes it useless for children */
};

/* A build as one process maps it. */
struct object {
	struct build *build;
	struct mapping file; /* one of its mappings */
	struct address_range code;
	uint64_t code_offset; /* in the file */
	bool is_executable;

	uint64_t serial; /* of the layout that it is known to run, or ANY_LAYOUT */
	uint64_t generation;
	struct witness witness;
};

struct member {
	pid_t pid;
	uint64_t start_time;
	int lock, memory;
	VEC(struct object) objects; /* those that may be laid out; the executable comes first */
	bool has_generation;
	bool is_contained; /* it has a file system of its own */

	double seen_at, next_scan; /* on watch_clock(), since its last exec */
	unsigned failed_looks;     /* in a row */
	bool is_reported;          /* the user was told why it cannot be served */
	unsigned failed_swaps;     /* in a row */
	double next_swap;
};

struct members {
	struct member **items;
	size_t count, capacity;
};

struct member *member_create(const struct service_process *process);
void member_destroy(struct member *member);

/* Keeps other loops away.  If one has the process, the failure is FAILURE_BUSY. */
MUST_CHECK bool member_lock(struct member *member);

/* Starts on the program that the process now runs, with no objects. */
MUST_CHECK bool member_open(struct member *member);

/* False before member_open(), and once the process has exited or made any exec. */
bool member_is_current(const struct member *member);

/* Replaces its objects with copies of these, whose paths must not be its own. */
void member_set_objects(struct member *member, struct object *objects, size_t count);

/* NULL if it does not map the build. */
struct object *member_object(const struct member *member, const struct build *build);

/* Notes a witness of a swap.  `generation_path` is as in the maps, or NULL. */
void witness_take(const struct member *member, struct object *object, const char *generation_path);

/* Whether those bytes are in the process's text. */
bool witness_holds(const struct member *member, const struct witness *witness);

/* The path by which we reach its file system, to be freed; NULL if that is ours. */
char *member_own_root(const struct member *member);
