/*
 * Keeps the store within its limit, $OCOLOS_STORE_LIMIT MiB.
 *
 * A process's directory stays while the process lives or any other maps a file in it.  After that
 * a core file may still need it, so it goes only to make room, the longest unused first.
 */
#pragma once

#include <dirent.h>
#include <stdint.h>

#include "lib/base/diag.h"

#define STORE_SHARED "shared"

enum trim { TRIM_PRETEND, TRIM_REMOVE };

/* Makes room for `size` more bytes.  `root` is -1 for a store that is yet to be made. */
MUST_CHECK bool store_trim(int root, uint64_t size, enum trim trim);

/* NULL if the directory cannot be read.  No link is followed. */
DIR *open_listing(int parent, const char *name);
void close_listing(DIR **listing);
