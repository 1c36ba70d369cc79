/* Directories for files that will be run, where nobody else may change what a path means. */
#pragma once

#include <sys/types.h>

#include "lib/base/diag.h"

/*
 * Opens the directory at `path` below `start`, or returns -1.  No link is followed, and each
 * directory on the way must belong to root or to us and be sticky or closed to others' writes.
 * The last must be ours and closed.  Missing ones are made with `mode`, whatever the umask; if
 * `mode` is 0 they are a failure instead, the only one that leaves ENOENT in errno.
 */
MUST_CHECK int trusted_dir_open(int start, const char *path, mode_t mode);

/* Our effective user as it is known outside our user name space: for naming a directory of ours. */
uid_t outer_user(void);
