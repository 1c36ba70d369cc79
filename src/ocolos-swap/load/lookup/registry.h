/*
 * The list of generations inside a target.  It follows the code of ocolos-lookup.so, which reads
 * it, and only a tracer can write it.  Addresses are the target's.
 */
#pragma once

#include <stdint.h>

enum {
	REGISTRY_VERSION = 1,
	REGISTRY_OFFSET = 3 * 4096, /* as lookup.lds has it */
	REGISTRY_END =
		1 << 20, /* room for some 6,000 generations; the rest is a hole in the file */
};

/* The functions of the C library that are answered for.  musl has the last, glibc the others. */
enum hook { HOOK_ITERATE_PHDR, HOOK_FIND_OBJECT, HOOK_DL_ADDR, HOOK_DLADDR, HOOK_COUNT };

/* The instructions that a jump covers, and a jump to those that follow them. */
enum { TRAMPOLINE_BYTES = 32 };

/* The public part of a struct link_map. */
struct debug_link {
	uint64_t bias, name, dynamic, next, previous;
};

/* A struct r_debug of version 2, which debuggers follow from one name space to the next. */
struct debug_namespace {
	uint64_t version, first_link, breakpoint, state, loader, next;
};

struct registry_entry {
	struct debug_link link;
	uint64_t start, end;
	uint64_t segments, segment_count, eh_frame_header;
	uint64_t fragments, fragment_count, owner_bias; /* from the generation's note */
	uint32_t size;    /* with the path, and up to the next entry */
	uint8_t is_ready; /* written last; the list ends where it is zero */
	char path[];
};

struct registry {
	uint64_t version; /* 0 until a tracer has filled this in */
	uint8_t trampolines[HOOK_COUNT][TRAMPOLINE_BYTES];
	struct debug_namespace program, generations;
	/* The entries follow.  The first describes ocolos-lookup.so itself. */
};
