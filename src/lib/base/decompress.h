/* gzip and zstd streams, decompressed piece by piece. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/diag.h"

struct decompressor;

/* For the format that starts with these bytes; NULL if they start neither. */
struct decompressor *decompressor_create(struct bytes start);
void decompressor_destroy(struct decompressor *decompressor);

/*
 * Consumes some of `in` and yields at most `size` bytes.  It yields none only once `in` is empty
 * and nothing is held back.  Members and frames may follow one another.
 */
MUST_CHECK bool decompress(struct decompressor *decompressor, struct bytes *in, void *out,
			   size_t size, size_t *ret_count);

/* Fails if the stream may not end here. */
MUST_CHECK bool decompressor_check_end(const struct decompressor *decompressor);
