#include "lib/bolt/generation_note.h"

#include <ctype.h>
#include <limits.h>

#include "lib/base/table.h"
#include "lib/elf/build.h"
#include "lib/elf/note.h"

enum { FRAGMENT_SIZE = 3 * sizeof(uint64_t) };

unsigned
generation_number_of(const char *path)
{
	const char *middle = NULL;
	char *end;

	for (const char *next = path; (next = strstr(next, GENERATION_NAME_MIDDLE)); next++)
		middle = next + strlen(GENERATION_NAME_MIDDLE);
	if (!middle || !isdigit((unsigned char)*middle))
		return 0;

	const unsigned long number = strtoul(middle, &end, 10);
	return strcmp(end, GENERATION_NAME_END) == 0 && number < INT_MAX ? (unsigned)number : 0;
}

void
generation_note_write(const struct generation_note *note, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer descriptor = {0};

	buffer_put_uint(&descriptor, GENERATION_VERSION, 4);
	buffer_put_uint(&descriptor, note->original_build_id.size, 4);
	buffer_put(&descriptor, note->original_build_id.data, note->original_build_id.size);
	buffer_put_string(&descriptor, note->original_path ?: "");
	buffer_put_uint(&descriptor, note->bat_shift, 8);
	buffer_put_uint(&descriptor, note->executable_bias, 8);
	buffer_put_uint(&descriptor, note->fragments.count, 8);
	vec_for_each (fragment, &note->fragments) {
		buffer_put_uint(&descriptor, fragment->address, 8);
		buffer_put_uint(&descriptor, fragment->size, 8);
		buffer_put_uint(&descriptor, fragment->original, 8);
	}
	buffer_put_note(out, NOTE_OWNER, NOTE_GENERATION, buffer_bytes(&descriptor));
}

bool
generation_note_parse(struct generation_note *note, struct bytes descriptor)
{
	struct cursor cursor = cursor_over(descriptor);

	*note = (struct generation_note){0};
	if (!note_check_version(&cursor, GENERATION_SECTION, GENERATION_VERSION))
		return false;
	note->original_build_id = cursor_bytes(&cursor, cursor_u32(&cursor));
	note->original_path = cursor_string(&cursor);
	note->bat_shift = cursor_u64(&cursor);
	note->executable_bias = cursor_u64(&cursor);

	const uint64_t count = cursor_u64(&cursor);
	bool sound = !cursor.bad && count <= cursor_left(&cursor) / FRAGMENT_SIZE;
	if (sound)
		note->table =
			(struct bytes){descriptor.data + cursor.offset, count * FRAGMENT_SIZE};
	for (uint64_t i = 0; sound && i < count; i++) {
		struct generation_fragment fragment;

		fragment.address = cursor_u64(&cursor);
		fragment.size = cursor_u64(&cursor);
		fragment.original = cursor_u64(&cursor);
		sound = !i || fragment.address >= vec_last(&note->fragments).address;
		vec_push(&note->fragments, fragment);
	}
	return sound || fail(GENERATION_SECTION " is damaged; copy the file again");
}

bool
generation_note_read(struct generation_note *note, const struct image *image)
{
	struct bytes descriptor;

	*note = (struct generation_note){0};
	return (image_note(image, GENERATION_SECTION, &descriptor) &&
		generation_note_parse(note, descriptor)) ||
	       fail_context("%s", image->path);
}

void
generation_note_deinit(struct generation_note *note)
{
	vec_deinit(&note->fragments);
}

/* The release counts, since another one may judge the same code differently. */
struct generation_source
generation_source(const struct image *bolted, const struct image *original, bool huge)
{
	AUTO_FREE char *rest =
		xasprintf("%s %s %d", OCOLOS_VERSION, build_identity(original).text, huge);
	const XXH128_hash_t hash = XXH3_128bits_withSeed(bolted->file.data, bolted->file.size,
							 XXH3_64bits(rest, strlen(rest)));
	struct generation_source source;

	memcpy(source.hash, &hash, sizeof(source.hash));
	return source;
}

void
source_note_write(struct generation_source source, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer descriptor = {0};

	buffer_put_uint(&descriptor, SOURCE_VERSION, 4);
	buffer_put(&descriptor, source.hash, sizeof(source.hash));
	buffer_put_note(out, NOTE_OWNER, NOTE_SOURCE, buffer_bytes(&descriptor));
}

bool
generation_is_from(const struct image *image, struct generation_source source)
{
	struct bytes descriptor;

	if (!image_note(image, SOURCE_SECTION, &descriptor))
		return false;
	struct cursor cursor = cursor_over(descriptor);
	return cursor_u32(&cursor) == SOURCE_VERSION &&
	       bytes_equal(cursor_bytes(&cursor, sizeof(source.hash)),
			   (struct bytes){source.hash, sizeof(source.hash)});
}
