/* Text read a line at a time from a file or a pipe, whether plain or gzipped. */
#pragma once

#include "lib/base/diag.h"
#include "lib/base/text.h"

enum {
	INPUT_LINE_LIMIT = 16 << 20, /* bytes */
	INPUT_PADDING = 128,         /* bytes that may be read past the end of any line */
};

struct input;

struct line {
	/* Without a byte-order mark, CR or LF; a CR or LF follows it.  NULL data is the end. */
	struct text text;
	uint64_t number;
	bool unterminated; /* the input ended without a newline */
};

/* NULL or "-" is standard input.  Returns NULL on failure. */
struct input *input_create(const char *path);
/* Reads from a descriptor that stays the caller's. */
struct input *input_create_from_fd(int fd, const char *name);
void input_destroy(struct input *input);

/* The name to use in messages. */
const char *input_name(const struct input *input);

/* The start of the text, without consuming it: enough to tell one format from another. */
MUST_CHECK bool input_peek(struct input *input, const char **ret_text, size_t *ret_size);

/* The next line, valid until the next call.  Fails on a line past the limit. */
MUST_CHECK bool input_next_line(struct input *input, struct line *ret);

/* Whether input_next_line() has its answer without reading, which leaves earlier lines valid. */
bool input_has_line(struct input *input);

/* Makes a read that waits in another thread fail, now or later. */
void input_interrupt(struct input *input);
