#include "lib/base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/decompress.h"
#include "lib/base/file.h"

enum {
	BLOCK_SIZE = 128 << 10, /* a block and what is made of it fit in a second-level cache */
	PEEK_SIZE = 64 << 10,
	MAGIC_SIZE = 8,
	PROGRESS_DELAY_MS = 1000,
	PROGRESS_INTERVAL_MS = 250,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct input {
	char *name;
	int fd;
	bool owns_fd;
	int interrupt_fd; /* -1 for a regular file, which never keeps a reader waiting */
	off_t origin;     /* where the input starts in a regular file, else -1 */
	uint64_t file_size, bytes_read;
	uint64_t next_progress; /* 0 unless standard error is a terminal */

	/* The unread bytes are [start, end), and [start, searched) is known to hold no newline. */
	char *buffer;
	size_t capacity, start, searched, end;
	uint64_t line_number;
	bool opened, is_text, ended;

	struct decompressor *decompressor; /* NULL unless the input is compressed */
	uint8_t *compressed;
	struct bytes undecompressed; /* the rest of those bytes */
};

struct input *
input_create_from_fd(int fd, const char *name)
{
	struct input *const input = xcalloc(1, sizeof(*input));
	struct stat status;

	input->name = xstrdup(name);
	input->fd = fd;
	input->interrupt_fd = -1;
	input->origin = -1;
	input->capacity = 2 * (size_t)BLOCK_SIZE;
	input->buffer = xmalloc(input->capacity + INPUT_PADDING);
	if (fstat(fd, &status) == 0) {
		if (S_ISREG(status.st_mode))
			input->origin = lseek(fd, 0, SEEK_CUR);
		if (input->origin >= 0)
			input->file_size = (uint64_t)MAX(status.st_size - input->origin, 0);
		else
			input->interrupt_fd = eventfd(0, EFD_CLOEXEC);
		if (S_ISFIFO(status.st_mode))
			enlarge_pipe(fd);
	}
	if (isatty(STDERR_FILENO) && !isatty(fd))
		input->next_progress = clock_now() + PROGRESS_DELAY_MS * MILLISECOND;
	return input;
}

struct input *
input_create(const char *path)
{
	if (!path || strcmp(path, "-") == 0)
		return input_create_from_fd(STDIN_FILENO, "standard input");

	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		fail_errno("cannot open '%s'", path);
		return NULL;
	}
	struct input *const input = input_create_from_fd(fd, path);
	input->owns_fd = true;
	return input;
}

void
input_destroy(struct input *input)
{
	if (!input)
		return;
	progress_clear();
	decompressor_destroy(input->decompressor);
	if (input->owns_fd)
		close(input->fd);
	close_fd(&input->interrupt_fd);
	free(input->compressed);
	free(input->buffer);
	free(input->name);
	free(input);
}

const char *
input_name(const struct input *input)
{
	return input->name;
}

void
input_interrupt(struct input *input)
{
	if (input->interrupt_fd >= 0)
		eventfd_write(input->interrupt_fd, 1);
}

static void
show_progress(struct input *input)
{
	const uint64_t megabytes = input->bytes_read / 1000000;

	if (!input->next_progress || clock_now() < input->next_progress)
		return;
	input->next_progress = clock_now() + PROGRESS_INTERVAL_MS * MILLISECOND;
	if (input->file_size >= input->bytes_read && input->file_size)
		progress("%s: %" PRIu64 " MB read (%" PRIu64 "%%)", input->name, megabytes,
			 input->bytes_read * 100 / input->file_size);
	else
		progress("%s: %" PRIu64 " MB read", input->name, megabytes);
}

static bool
wait_for_bytes(const struct input *input)
{
	struct pollfd fds[] = {{.fd = input->fd, .events = POLLIN},
			       {.fd = input->interrupt_fd, .events = POLLIN}};

	while (poll(fds, ARRAY_SIZE(fds), -1) < 0)
		if (errno != EINTR)
			return fail_errno("cannot wait for '%s'", input->name);
	return !fds[1].revents || fail("reading '%s' was interrupted", input->name);
}

/* Reads from 1 to `size` bytes of the file as it is stored, or none at its end. */
static bool
read_stored(struct input *input, void *out, size_t size, size_t *ret_count)
{
	ssize_t count;

	do {
		if (input->interrupt_fd >= 0 && !wait_for_bytes(input))
			return false;
		count = read(input->fd, out, size);
	} while (count < 0 && (errno == EINTR || (errno == EAGAIN && input->interrupt_fd >= 0)));
	if (count < 0)
		return fail_errno("cannot read '%s'", input->name);
	*ret_count = (size_t)count;
	input->bytes_read += (size_t)count;
	show_progress(input);
	return true;
}

/* As read_stored(), but of the bytes inside a compressed file. */
static bool
read_decompressed(struct input *input, void *out, size_t size, size_t *ret_count)
{
	struct bytes *const rest = &input->undecompressed;

	while (decompress(input->decompressor, rest, out, size, ret_count)) {
		if (*ret_count)
			return true;
		rest->data = input->compressed;
		if (!read_stored(input, input->compressed, BLOCK_SIZE, &rest->size))
			return false;
		if (!rest->size)
			return decompressor_check_end(input->decompressor) ||
			       fail_context("%s", input->name);
	}
	return fail_context("%s", input->name);
}

/* Appends one block at most to the unread bytes. */
static bool
fill(struct input *input)
{
	size_t count;

	if (input->start) {
		memmove(input->buffer, input->buffer + input->start, input->end - input->start);
		input->end -= input->start;
		input->searched -= input->start;
		input->start = 0;
	}
	if (input->capacity - input->end < BLOCK_SIZE) {
		input->capacity += input->capacity / 2;
		input->buffer = xreallocarray(input->buffer, input->capacity + INPUT_PADDING, 1);
	}
	if (!(input->decompressor ? read_decompressed : read_stored)(
		    input, input->buffer + input->end, BLOCK_SIZE, &count))
		return false;
	input->ended = count == 0;
	input->end += count;
	memset(input->buffer + input->end, '\n', INPUT_PADDING);
	return true;
}

static bool
fill_to(struct input *input, size_t size)
{
	while (input->end - input->start < size && !input->ended)
		if (!fill(input))
			return false;
	return true;
}

static struct text
unread(const struct input *input)
{
	return (struct text){input->buffer + input->start, input->end - input->start};
}

static struct bytes
unread_bytes(const struct input *input)
{
	return (struct bytes){(const uint8_t *)input->buffer + input->start,
			      input->end - input->start};
}

/* If the first bytes start compressed data, they make way for what it holds. */
static bool
open_contents(struct input *input)
{
	if (input->opened)
		return true;
	if (!fill_to(input, MAGIC_SIZE))
		return false;
	input->opened = true;
	input->decompressor = decompressor_create(unread_bytes(input));
	if (input->decompressor) {
		input->compressed = memcpy(xmalloc(input->capacity), input->buffer, input->end);
		input->undecompressed = (struct bytes){input->compressed, input->end};
		input->end = 0;
		input->ended = false;
	}
	return true;
}

bool
input_peek_bytes(struct input *input, size_t size, struct bytes *ret)
{
	if (!open_contents(input) || !fill_to(input, size))
		return false;
	*ret = unread_bytes(input);
	return true;
}

void
input_consume(struct input *input, size_t size)
{
	input->start += size;
	input->searched = MAX(input->searched, input->start);
}

bool
input_is_seekable(const struct input *input, uint64_t *ret_size)
{
	*ret_size = input->file_size;
	return input->origin >= 0 && !input->decompressor;
}

bool
input_read_at(struct input *input, uint64_t offset, void *out, size_t size)
{
	ssize_t count = 0;

	if (offset <= input->file_size && size <= input->file_size - offset)
		count = pread(input->fd, out, size, input->origin + (off_t)offset);
	if (count < 0)
		return fail_errno("cannot read '%s'", input->name);
	return (size_t)count == size ||
	       fail("%s: the file is cut short; copy it again", input->name);
}

/* What the file is and what to do about it, if it is well known and not text. */
static const char *
foreign_format(struct text start)
{
	static const char utf16[] = "UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`";
	static const struct {
		const char *magic, *description;
	} formats[] = {
		{"\xff\xfe", utf16},
		{"\xfe\xff", utf16},
		{"\x1f\x8b", "gzipped twice; pipe it through `zcat`"},
		{"\x28\xb5\x2f\xfd", "compressed twice; pipe it through `zstdcat`"},
		{"\3757zXZ", "compressed with xz; pipe it through `xzcat`"},
		{"BZh9", "compressed with bzip2; pipe it through `bzcat`"},
		{"PK\3\4", "a zip archive; pipe it through `funzip`"},
		{"\177ELF", "an ELF file, not text; check the order of the arguments"},
		{"PERFILE", "a perf recording, not text; make a profile of it with perf2fdata"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (text_starts_with(start, formats[i].magic))
			return formats[i].description;
	if (start.length >= 4 && !start.data[0] != !start.data[1] &&
	    !start.data[0] == !start.data[2] && !start.data[1] == !start.data[3])
		return utf16;
	return NULL;
}

static bool
check_is_text(struct input *input)
{
	if (!open_contents(input) || !fill_to(input, MAGIC_SIZE))
		return false;

	const char *const description = foreign_format(unread(input));
	input->is_text = !description;
	return input->is_text || fail("%s: this is %s", input->name, description);
}

bool
input_peek(struct input *input, const char **ret_text, size_t *ret_size)
{
	if (!open_contents(input) || !fill_to(input, PEEK_SIZE))
		return false;

	struct text text = unread(input);
	take_prefix(&text, BYTE_ORDER_MARK);
	*ret_text = text.data;
	*ret_size = text.length;
	return true;
}

bool
input_has_line(struct input *input)
{
	if (input->searched < input->end && input->buffer[input->searched] != '\n')
		input->searched =
			(size_t)((char *)rawmemchr(input->buffer + input->searched, '\n') -
				 input->buffer);
	return input->searched < input->end || input->ended;
}

bool
input_next_line(struct input *input, struct line *ret)
{
	if (!input->is_text && !check_is_text(input))
		return false;
	while (!input_has_line(input) && input->end - input->start <= INPUT_LINE_LIMIT)
		if (!fill(input))
			return false;

	struct text text = {input->buffer + input->start, input->searched - input->start};
	if (text.length > INPUT_LINE_LIMIT)
		return fail("%s:%" PRIu64
			    ": the line is longer than the limit of %d MiB; check that "
			    "this is the right file",
			    input->name, input->line_number + 1, INPUT_LINE_LIMIT >> 20);
	if (input->start == input->end) {
		*ret = (struct line){.number = input->line_number};
		return true;
	}

	const bool unterminated = input->searched == input->end;
	input->start = input->searched += !unterminated;
	/* Joining files leaves their marks in the middle. */
	take_prefix(&text, BYTE_ORDER_MARK);
	while (take_suffix(&text, "\r"))
		;
	*ret = (struct line){text, ++input->line_number, unterminated};
	return true;
}
