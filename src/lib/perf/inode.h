/* Whether a file on this host is the one that a mapping record means. */
#pragma once

#include "lib/perf/record.h"

/* Text that a tool made up has no device. */
static inline bool
perf_inode_is_known(const struct perf_inode *inode)
{
	return inode->number && (inode->major || inode->minor);
}

/* Whether the file at `path` is that one, though it may have been renamed or written to since. */
bool perf_inode_is_at(const struct perf_inode *inode, const char *path);
