/* A file or a pipe, plain or compressed with gzip or zstd, read as lines or as bytes. */
#pragma once

#include "lib/base/cursor.h"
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

/* The next line, valid until the next call.  Fails on a line past the limit, and on non-text. */
MUST_CHECK bool input_next_line(struct input *input, struct line *ret);

/* Whether input_next_line() has its answer without reading, which leaves earlier lines valid. */
bool input_has_line(struct input *input);

/*
 * All the unread bytes that are at hand, without consuming them: at least `size`, unless the input
 * ends sooner.  They stay valid until a call has to read more, which one for 0 bytes never has.
 */
MUST_CHECK bool input_peek_bytes(struct input *input, size_t size, struct bytes *ret);
/* Consumes that many of the bytes last peeked at. */
void input_consume(struct input *input, size_t size);

/* After a peek: whether it is an uncompressed regular file, and then how long. */
bool input_is_seekable(const struct input *input, uint64_t *ret_size);
/* Reads exactly `size` bytes of such a file, and leaves the reading position alone. */
MUST_CHECK bool input_read_at(struct input *input, uint64_t offset, void *out, size_t size);

/* Makes a read that waits in another thread fail, now or later. */
void input_interrupt(struct input *input);
