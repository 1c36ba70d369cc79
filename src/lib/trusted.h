/* Directories whose contents nobody but root and this user can change. */
#pragma once

#include <sys/types.h>

#include "lib/diag.h"

enum trusted_creation {
	TRUSTED_CREATE, /* make the last component if it is missing */
	TRUSTED_PROBE,  /* if it is missing but could be made, return its parent */
};

/*
 * Opens an absolute path below the directory `root` ("/", or another process's root), or returns
 * -1.  It follows no link.  Each directory on the way must belong to root or to this user, and
 * be sticky if others may write to it.  The last must be this user's and closed to others' writes.
 */
MUST_CHECK int trusted_directory_open(const char *root, const char *path, mode_t mode,
				      enum trusted_creation creation);
