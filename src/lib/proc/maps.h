/* A process's mappings, as /proc/PID/maps lists them, live or from a saved copy. */
#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include "lib/base/cursor.h"
#include "lib/base/vec.h"

/* Sixteen times the kernel's default limit on mappings, and room for as many long lines. */
enum { MAPS_MAX_COUNT = 1 << 20, MAPS_MAX_BYTES = 256 << 20 };

struct mapping {
	uint64_t start, end, offset;
	int protection; /* PROT_READ, PROT_WRITE and PROT_EXEC */
	bool shared;
	bool deleted;
	uint32_t major, minor;
	uint64_t inode;
	char *path; /* unescaped, without " (deleted)"; "[heap]" and the like; "" if anonymous */
};

/* Ascending, and none overlaps another.  All zeros is empty. */
struct maps {
	struct mapping *items;
	size_t count, capacity;
};

/*
 * These three replace what `maps` held, and leave it empty on failure.  Empty lines, blanks at a
 * line's end, CRLF and a byte order mark are accepted.  The kernel writes the list in pieces, so
 * that of a running process may describe an address twice: the later line wins.
 */
MUST_CHECK bool maps_parse(struct maps *maps, struct bytes text);
MUST_CHECK bool maps_read_file(struct maps *maps, const char *path);
/* Works as long as any thread of the process lives. */
MUST_CHECK bool maps_read_process(struct maps *maps, pid_t pid);
void maps_deinit(struct maps *maps);

/* NULL if the address is not mapped. */
const struct mapping *maps_find_containing(const struct maps *maps, uint64_t address);

/* Removes the " (deleted)" that the kernel puts after an unlinked file; false if there is none. */
bool maps_strip_deleted(char *path);
