/* An unnamed file in $TMPDIR, for what must be read again from an input that cannot be. */
#pragma once

#include "lib/base/file.h"

/* It starts as {.fd = -1}, and the first append makes the file. */
struct scratch {
	int fd;
	uint64_t size;
};

void scratch_deinit(struct scratch *scratch);
MUST_CHECK bool scratch_append(struct scratch *scratch, struct bytes bytes);
/* Reads bytes back for the last time, which frees their room on the disk. */
MUST_CHECK bool scratch_take(struct scratch *scratch, uint64_t offset, void *out, size_t size);
