/* What the libFuzzer targets share.  mk/fuzz.mk says how to add one. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/output.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold; a sanitizer's report then gives the line. */
#define require(condition) ((condition) ? (void)0 : abort())

/* A file in memory that holds the bytes, open at its start.  The caller closes it. */
static inline int
fuzz_file(const void *data, size_t size)
{
	const int fd = memfd_create("fuzz", MFD_CLOEXEC);

	require(fd >= 0 && write_all(fd, data, size) && lseek(fd, 0, SEEK_SET) == 0);
	return fd;
}
