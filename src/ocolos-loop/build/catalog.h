/* The builds that the loop knows, and the room that they take on disk. */
#pragma once

#include "ocolos-loop/build/build.h"

struct catalog {
	VEC(struct build *) builds;
	uint64_t samples;    /* the recent ones, wherever they lay */
	uint64_t disk_limit; /* bytes */
	/*
	 * A loop that serves one process keeps its executable in the loop's directory itself.  The
	 * fingerprint, a hash of the whole file, says which build the files there belong to.
	 */
	bool has_top;
	struct build *top;
	uint64_t top_fingerprint;
	bool undoes_trial; /* an earlier loop may have left a layout running that it never judged */
};

void catalog_deinit(struct catalog *catalog);

/*
 * The build of a mapped file, which `path` names.  NULL for one that can never be laid out.  The
 * first executable goes to the top, if there is one, and removes the files of any other build
 * there.
 */
struct build *catalog_find(struct catalog *catalog, int fd, const char *path, bool is_executable);

/*
 * Removes the directories of builds that no process runs, the longest unused first, until `more`
 * bytes fit under the limit.  Fails if they still do not.  Such builds cease to exist.
 */
MUST_CHECK bool catalog_make_room(struct catalog *catalog, uint64_t more);
