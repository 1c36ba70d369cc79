#include "lib/proc/maps.h"

#include <ctype.h>

#include "lib/base/file.h"
#include "lib/proc/procfs.h"

static int
peek(const struct cursor *line)
{
	return cursor_left(line) ? line->bytes.data[line->offset] : -1;
}

static bool
accept_text(struct cursor *line, const char *text)
{
	const size_t length = strlen(text);

	if (cursor_left(line) < length ||
	    memcmp(line->bytes.data + line->offset, text, length) != 0)
		return false;
	line->offset += length;
	return true;
}

static void
expect_text(struct cursor *line, const char *text)
{
	if (!accept_text(line, text))
		line->bad = true;
}

static uint64_t
digit_value(int character)
{
	if (character >= '0' && character <= '9')
		return (uint64_t)character - '0';
	if (character >= 'a' && character <= 'f')
		return (uint64_t)character - 'a' + 10;
	return UINT64_MAX;
}

static uint64_t
take_number(struct cursor *line, uint64_t base, uint64_t most)
{
	const size_t start = line->offset;
	uint64_t value = 0;

	for (uint64_t digit; (digit = digit_value(peek(line))) < base; line->offset++) {
		if (value > (most - digit) / base)
			line->bad = true;
		value = value * base + digit;
	}
	if (line->offset == start)
		line->bad = true;
	return value;
}

static bool
take_either(struct cursor *line, const char *yes, const char *no)
{
	if (accept_text(line, yes))
		return true;
	expect_text(line, no);
	return false;
}

static void
skip_blanks(struct cursor *line)
{
	while (peek(line) == ' ' || peek(line) == '\t')
		line->offset++;
}

static void
take_blanks(struct cursor *line)
{
	const size_t start = line->offset;

	skip_blanks(line);
	if (line->offset == start && cursor_left(line))
		line->bad = true;
}

bool
maps_strip_deleted(char *path)
{
	static const char suffix[] = " (deleted)";
	const size_t length = strlen(path), suffix_length = strlen(suffix);

	if (length <= suffix_length || strcmp(path + length - suffix_length, suffix) != 0)
		return false;
	path[length - suffix_length] = '\0';
	return true;
}

/* The rest of the line.  The kernel escapes a newline and nothing else. */
static void
take_path(struct cursor *line, struct mapping *mapping)
{
	char *const path = xmalloc(cursor_left(line) + 1);
	size_t length = 0;

	while (cursor_left(line))
		path[length++] = (char)(accept_text(line, "\\012") ? '\n' : cursor_u8(line));
	path[length] = '\0';
	mapping->deleted = maps_strip_deleted(path);
	mapping->path = path;
}

static bool
parse_mapping(struct cursor *line, struct mapping *ret)
{
	ret->start = take_number(line, 16, UINT64_MAX);
	expect_text(line, "-");
	ret->end = take_number(line, 16, UINT64_MAX);
	take_blanks(line);
	ret->protection = take_either(line, "r", "-") ? PROT_READ : 0;
	ret->protection |= take_either(line, "w", "-") ? PROT_WRITE : 0;
	ret->protection |= take_either(line, "x", "-") ? PROT_EXEC : 0;
	ret->shared = take_either(line, "s", "p");
	take_blanks(line);
	ret->offset = take_number(line, 16, UINT64_MAX);
	take_blanks(line);
	ret->major = (uint32_t)take_number(line, 16, UINT32_MAX);
	expect_text(line, ":");
	ret->minor = (uint32_t)take_number(line, 16, UINT32_MAX);
	take_blanks(line);
	ret->inode = take_number(line, 10, UINT64_MAX);
	take_blanks(line);
	if (line->bad || ret->start >= ret->end || memchr(line->bytes.data, 0, line->bytes.size))
		return false;
	take_path(line, ret);
	return true;
}

static struct cursor
take_line(struct cursor *text)
{
	const uint8_t *const start = text->bytes.data + text->offset;
	const uint8_t *const newline = memchr(start, '\n', cursor_left(text));
	struct bytes line =
		cursor_bytes(text, newline ? (size_t)(newline - start) : cursor_left(text));

	accept_text(text, "\n");
	while (line.size && isspace(line.data[line.size - 1]))
		line.size--;
	return cursor_over(line);
}

/* Makes way for a mapping that grew or merged while the kernel was listing it. */
static void
cut_back_to(struct maps *maps, uint64_t address)
{
	while (maps->count && vec_last(maps).start >= address)
		free(maps->items[--maps->count].path);
	if (maps->count && vec_last(maps).end > address)
		vec_last(maps).end = address;
}

static bool
add_line(struct maps *maps, struct cursor line)
{
	struct mapping mapping;

	skip_blanks(&line);
	if (!cursor_left(&line))
		return true;
	if (maps->count == MAPS_MAX_COUNT)
		return fail("more than %d mappings", MAPS_MAX_COUNT);
	if (!parse_mapping(&line, &mapping))
		return fail("not a mapping; give a copy of /proc/PID/maps");
	if (maps->count && mapping.end <= vec_last(maps).start) {
		free(mapping.path);
		return fail("mappings out of order; give a copy of one process's /proc/PID/maps");
	}
	cut_back_to(maps, mapping.start);
	vec_push(maps, mapping);
	return true;
}

bool
maps_parse(struct maps *maps, struct bytes text)
{
	struct cursor cursor = cursor_over(text);

	maps_deinit(maps);
	accept_text(&cursor, "\xef\xbb\xbf");
	for (size_t number = 1; cursor_left(&cursor); number++) {
		if (!add_line(maps, take_line(&cursor))) {
			maps_deinit(maps);
			return fail_context("line %zu", number);
		}
	}
	return true;
}

bool
maps_read_file(struct maps *maps, const char *path)
{
	AUTO(buffer_deinit) struct buffer text = {0};

	maps_deinit(maps);
	if (!read_whole_file(path, MAPS_MAX_BYTES, &text))
		return false;
	return maps_parse(maps, buffer_bytes(&text)) || fail_context("'%s'", path);
}

bool
maps_read_process(struct maps *maps, pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", proc_live_thread(pid) ?: pid);

	if (!maps_read_file(maps, path) && failure_kind() != FAILURE_MISSING)
		return false;
	return maps->count || fail_as(FAILURE_GONE, "process %d has exited", pid);
}

void
maps_deinit(struct maps *maps)
{
	vec_for_each (mapping, maps)
		free(mapping->path);
	vec_deinit(maps);
}

const struct mapping *
maps_find_containing(const struct maps *maps, uint64_t address)
{
	const size_t below = count_up_to(maps->items, maps->count, start, address);

	return below && address < maps->items[below - 1].end ? &maps->items[below - 1] : NULL;
}
