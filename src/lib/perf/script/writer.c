/* Writes what `perf script -F pid,ip,brstack --show-mmap-events` would. */
#include "lib/perf/script/writer.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/file.h"
#include "lib/base/output.h"
#include "lib/perf/script/internal.h"

enum {
	BUFFER_SIZE = 128 << 10,
	ENTRIES_AT_ONCE = 256,
	PID_WIDTH = 7,
	IP_WIDTH = 16,
	HEAD_ROOM = 64,
	MAX_DEPTH = (INPUT_LINE_LIMIT - HEAD_ROOM) / PERF_ENTRY_MAX_WRITTEN,
};

struct perf_writer {
	int fd;
	bool vectors;
	char *next;
	char buffer[BUFFER_SIZE];
};

struct perf_writer *
perf_writer_create(int fd)
{
	struct perf_writer *const writer = xmalloc(sizeof(*writer));

	writer->fd = fd;
	writer->vectors = perf_have_vectors();
	writer->next = writer->buffer;
	enlarge_pipe(fd);
	return writer;
}

void
perf_writer_destroy(struct perf_writer *writer)
{
	free(writer);
}

static bool
write_out(const struct perf_writer *writer, const char *text, size_t size)
{
	return write_all(writer->fd, text, size) ||
	       fail("cannot write the samples: %s%s", strerror(errno),
		    errno == ENOSPC || errno == EDQUOT ? "; free some space or write elsewhere"
						       : "");
}

bool
perf_writer_flush(struct perf_writer *writer)
{
	const size_t size = (size_t)(writer->next - writer->buffer);

	writer->next = writer->buffer;
	return write_out(writer, writer->buffer, size);
}

static bool
make_room(struct perf_writer *writer, size_t size)
{
	return (size_t)(writer->buffer + BUFFER_SIZE - writer->next) >= size ||
	       perf_writer_flush(writer);
}

/* Stock perf2bolt needs a comm, a pid and a time in front of a record. */
static bool
write_record(struct perf_writer *writer, int32_t pid, const char *record)
{
	if (strchr(record, '\n'))
		return fail("perf text cannot hold a name with a newline in it; rename the file");

	AUTO_FREE char *line =
		xasprintf("%16s %*" PRId32 "     0.000000: " PERF_RECORD_PREFIX "%s\n", "ocolos",
			  PID_WIDTH, pid, record);
	const struct text text = text_of(line);
	if (!make_room(writer, text.length))
		return false;
	if (text.length > BUFFER_SIZE)
		return write_out(writer, text.data, text.length);
	writer->next = put_text(writer->next, text);
	return true;
}

bool
perf_write_mapping(struct perf_writer *writer, const struct perf_mapping *mapping)
{
	const int32_t pid = mapping->pid < 0 ? -1 : mapping->pid;
	const struct perf_inode *const inode = &mapping->inode;
	char identity[sizeof("ffffffff:ffffffff 18446744073709551615 18446744073709551615")];

	sprintf(identity, "%02" PRIx32 ":%02" PRIx32 " %" PRIu64 " %" PRIu64, inode->major,
		inode->minor, inode->number, inode->generation);
	for (size_t i = 0; i < mapping->build_id_size; i++)
		sprintf(identity + 1 + 2 * i, "%02x>", mapping->build_id[i]);
	if (mapping->build_id_size)
		identity[0] = '<';

	AUTO_FREE char *record =
		xasprintf("MMAP2 %" PRId32 "/%" PRId32 ": [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64
			  " %s]: r-xp %.*s%s",
			  pid, pid, mapping->start, mapping->length, mapping->offset, identity,
			  (int)mapping->path.length, mapping->path.data ?: "",
			  mapping->deleted ? " (deleted)" : "");
	return write_record(writer, pid, record);
}

bool
perf_write_exec(struct perf_writer *writer, int32_t pid, const char *name)
{
	AUTO_FREE char *record = xasprintf("COMM exec: %s:%" PRId32 "/%" PRId32, name, pid, pid);

	/* A program chooses its own name, and nothing depends on it. */
	for (char *newline; (newline = strchr(record, '\n'));)
		*newline = '?';
	return write_record(writer, pid, record);
}

static bool
write_task(struct perf_writer *writer, const char *kind, int32_t pid, int32_t parent)
{
	AUTO_FREE char *record = xasprintf("%s(%" PRId32 ":%" PRId32 "):(%" PRId32 ":%" PRId32 ")",
					   kind, pid, pid, parent, parent);

	return write_record(writer, pid, record);
}

bool
perf_write_fork(struct perf_writer *writer, int32_t pid, int32_t parent)
{
	return write_task(writer, "FORK", pid, parent);
}

bool
perf_write_exit(struct perf_writer *writer, int32_t pid)
{
	return write_task(writer, "EXIT", pid, pid);
}

static char *
put_right_aligned(char *out, size_t width, const char *start, const char *end)
{
	const struct text text = text_between(start, end);

	memset(out, ' ', IP_WIDTH);
	return put_text(out + (width > text.length ? width - text.length : 0), text);
}

static char *
put_head(char *out, int32_t pid, uint64_t ip)
{
	char number[20];

	out = put_right_aligned(out, PID_WIDTH, number,
				pid < 0 ? put_text(number, text_of("-1"))
					: put_decimal(number, (uint64_t)pid));
	out = put_text(out, text_of("  "));
	return put_right_aligned(out, IP_WIDTH, number, put_hex(number, ip));
}

static bool
write_line(struct perf_writer *writer, int32_t pid, uint64_t ip, const struct branch *branches,
	   size_t count)
{
	if (!make_room(writer, HEAD_ROOM))
		return false;
	writer->next = put_head(writer->next, pid, ip);
	for (size_t done = 0, step; done < count; done += step) {
		step = count - done < ENTRIES_AT_ONCE ? count - done : ENTRIES_AT_ONCE;
		if (!make_room(writer, step * PERF_ENTRY_MAX_WRITTEN + PERF_ENTRIES_SLACK))
			return false;
		writer->next =
			perf_put_entries(writer->next, branches + done, step, writer->vectors);
	}
	*writer->next++ = '\n';
	return true;
}

bool
perf_write_sample(struct perf_writer *writer, int32_t pid, uint64_t ip,
		  const struct branch *branches, size_t count)
{
	for (; count > MAX_DEPTH; count -= MAX_DEPTH) {
		if (!write_line(writer, pid, ip, branches, MAX_DEPTH))
			return false;
		branches += MAX_DEPTH;
		ip = branches->to;
	}
	return write_line(writer, pid, ip, branches, count);
}
