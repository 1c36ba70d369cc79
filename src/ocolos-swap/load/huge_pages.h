/* Huge pages for a generation's code, with no help from the target. */
#pragma once

#include <stdint.h>

#include "lib/base/diag.h"

/*
 * Brings the first `size` bytes of a file into the page cache as huge pages.  Any process that
 * maps the file at an aligned address then gets them.
 */
MUST_CHECK bool huge_pages_prepare(int directory, const char *name, uint64_t size);
