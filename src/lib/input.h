/* Text read a line at a time from a file or a pipe, whether plain or gzipped. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/diag.h"

struct input;

/* NULL or "-" is standard input.  Returns NULL on failure. */
struct input *input_create(const char *path);
void input_destroy(struct input *input);

/* The name to use in messages. */
const char *input_name(const struct input *input);

/* The start of the text, without consuming it: enough to tell one format from another. */
MUST_CHECK bool input_peek(struct input *input, const char **ret_text, size_t *ret_size);
