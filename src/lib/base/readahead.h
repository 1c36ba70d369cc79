/*
 * Parses an input in a second thread while the caller works on what came before.  The two pass a
 * few batches round in order.  A short input, or one processor, gets no thread: the caller then
 * fills each batch as it asks for it, with the same result.
 */
#pragma once

#include "lib/base/input.h"

enum { READAHEAD_BATCHES = 8 };

/* Refills batch number `index`, and sets *ret_last when the input has ended. */
typedef bool readahead_fill(void *context, size_t index, bool *ret_last);

struct readahead;

/* Until readahead_destroy(), only `fill` may use the input and what it keeps in `context`. */
struct readahead *readahead_create(struct input *input, readahead_fill *fill, void *context);
void readahead_destroy(struct readahead *readahead);

/*
 * Gives up the current batch and waits for the next, or fails as its `fill` did.  Call it no more
 * after a failure or the last batch.
 */
MUST_CHECK bool readahead_next(struct readahead *readahead, size_t *ret_index, bool *ret_last);
