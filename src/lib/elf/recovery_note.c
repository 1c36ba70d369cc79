#include "lib/elf/recovery_note.h"

#include "lib/elf/note.h"

enum { RECOVERY_VERSION = 1, FLAG_EXACT_POINTERS = 1, FLAG_REAL_NAMES = 2 };

const char *
doubt_text(enum doubt doubt)
{
	static const char *const texts[DOUBT_COUNT] = {
		[DOUBT_NONE] = "no doubt",
		[DOUBT_NO_UNWIND_ENTRY] = "no unwind entry of its own",
		[DOUBT_UNDECODABLE] = "code that cannot be decoded",
		[DOUBT_DATA_IN_CODE] = "data among its code",
		[DOUBT_SEVERAL_ENTRIES] = "a jump between it and the middle of another function",
		[DOUBT_UNKNOWN_JUMP] = "an indirect jump that is not understood",
		[DOUBT_UNBOUNDED_TABLE] = "a jump table with no proved end",
		[DOUBT_UNCLEAR_PARENT] = "a cold part with no single parent",
		[DOUBT_LABEL_ESCAPES] = "an address in its middle is used as a value",
		[DOUBT_RUNS_ON] = "code that runs on into other code",
		[DOUBT_RELOCATED_AT_START] = "code that the dynamic linker rewrites",
		[DOUBT_TIED] = "its parent or a cold part must stay",
		[DOUBT_UNREACHED_CODE] = "code that no known jump leads to",
	};

	return doubt < DOUBT_COUNT ? texts[doubt] : "a doubt that a later release recorded";
}

void
recovery_note_write(const struct recovery_note *note, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer descriptor = {0};

	buffer_put_uint(&descriptor, RECOVERY_VERSION, 4);
	buffer_put_uint(&descriptor,
			(note->has_exact_pointers ? FLAG_EXACT_POINTERS : 0) |
				(note->has_real_names ? FLAG_REAL_NAMES : 0),
			4);
	buffer_put_uint(&descriptor, note->doubted.count, 4);
	buffer_put_uint(&descriptor, note->ways_in.count, 4);
	vec_for_each (function, &note->doubted) {
		buffer_put_uint(&descriptor, function->address, 8);
		buffer_put_uint(&descriptor, function->doubt, 4);
	}
	vec_for_each (address, &note->ways_in)
		buffer_put_uint(&descriptor, *address, 8);
	buffer_put_note(out, NOTE_OWNER, NOTE_RECOVERY, buffer_bytes(&descriptor));
}

bool
recovery_note_parse(struct recovery_note *note, struct bytes descriptor)
{
	struct cursor cursor = cursor_over(descriptor);

	*note = (struct recovery_note){.is_recovered = true};
	if (!note_check_version(&cursor, RECOVERY_SECTION, RECOVERY_VERSION))
		return false;

	const uint32_t flags = cursor_u32(&cursor);
	const uint32_t doubted = cursor_u32(&cursor), ways_in = cursor_u32(&cursor);

	note->has_exact_pointers = flags & FLAG_EXACT_POINTERS;
	note->has_real_names = flags & FLAG_REAL_NAMES;
	for (uint32_t i = 0; i < doubted && !cursor.bad; i++) {
		const uint64_t address = cursor_u64(&cursor);
		const uint32_t doubt = cursor_u32(&cursor);

		cursor.bad |= !doubt || (i && address <= vec_last(&note->doubted).address);
		vec_push(&note->doubted, (struct doubted_function){address, doubt});
	}
	for (uint32_t i = 0; i < ways_in && !cursor.bad; i++) {
		const uint64_t address = cursor_u64(&cursor);

		cursor.bad |= i && address <= vec_last(&note->ways_in);
		vec_push(&note->ways_in, address);
	}
	return !cursor.bad || fail(RECOVERY_SECTION " is damaged; run elfrecover again");
}

bool
recovery_note_read(struct recovery_note *note, const struct image *image)
{
	struct bytes descriptor;

	*note = (struct recovery_note){.has_exact_pointers = true, .has_real_names = true};
	if (!image_section_by_name(image, RECOVERY_SECTION))
		return true;
	return (image_note(image, RECOVERY_SECTION, &descriptor) &&
		recovery_note_parse(note, descriptor)) ||
	       fail_context("%s", image->path);
}

void
recovery_note_deinit(struct recovery_note *note)
{
	vec_deinit(&note->doubted);
	vec_deinit(&note->ways_in);
}

enum doubt
recovery_note_doubt(const struct recovery_note *note, uint64_t address)
{
	const struct doubted_function *const items = note->doubted.items;
	const size_t count = count_up_to(items, note->doubted.count, address, address);

	return count && items[count - 1].address == address ? items[count - 1].doubt : DOUBT_NONE;
}

bool
image_needs_recovery(const struct image *image)
{
	return !image_section_by_type(image, SHT_SYMTAB) ||
	       !image_section_by_name(image, ".rela.text");
}
