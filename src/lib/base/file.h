/* Descriptors, and files read whole. */
#pragma once

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"

/* For AUTO(close_fd) int fd.  Negative descriptors are left alone, and errno is preserved. */
void close_fd(int *fd);

/* Appends a file whose size stat(2) may not tell.  More than `limit` bytes is a failure. */
MUST_CHECK bool read_whole_file(const char *path, size_t limit, struct buffer *ret);
/* The same as a string, to be freed; NULL on failure. */
char *read_text_file(const char *path, size_t limit);

/* write(2) until all is written; a failure leaves errno set and records nothing. */
MUST_CHECK bool write_all(int fd, const void *data, size_t size);

/* If `fd` is a pipe, lets it hold more, so that its two ends take turns less often. */
void enlarge_pipe(int fd);

/* Raises our limit on open descriptors as far as we may. */
void allow_many_descriptors(void);
