/* What the loop does to the files of its directory. */
#pragma once

#include <stdint.h>

#include "lib/base/diag.h"

bool file_exists(const char *path);

/* Copies all of `from` into a file of our own, which appears whole or not at all. */
MUST_CHECK bool file_copy(int from, const char *to);

MUST_CHECK bool file_rename(const char *from, const char *to);

/* The bytes of disk that a directory takes, with all that lies below it. */
uint64_t tree_size(const char *path);
void tree_remove(const char *path);
