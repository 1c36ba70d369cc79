#include "lib/generation/patch_table.h"

#include "lib/elf/note.h"

enum { PAIR_BYTES = 16 };

static void
put_pair(struct buffer *out, uint64_t first, uint64_t second)
{
	buffer_put_uint(out, first, 8);
	buffer_put_uint(out, second, 8);
}

void
patch_table_write(const struct patch_table *patches, struct buffer *out)
{
	AUTO(buffer_deinit) struct buffer descriptor = {0};

	buffer_put_uint(&descriptor, PATCH_TABLE_VERSION, 4);
	buffer_put_uint(&descriptor, patches->eh_frame, 8);
	buffer_put_uint(&descriptor, patches->entries.count, 4);
	vec_for_each (entry, &patches->entries)
		put_pair(&descriptor, entry->address, entry->target);
	buffer_put_uint(&descriptor, patches->leftovers.count, 4);
	vec_for_each (leftover, &patches->leftovers)
		put_pair(&descriptor, leftover->function, leftover->obstacle);
	buffer_put_uint(&descriptor, patches->pinned.count, 4);
	vec_for_each (range, &patches->pinned)
		put_pair(&descriptor, range->start, range->end);
	buffer_put_uint(&descriptor, patches->virtuals.count, 4);
	vec_for_each (entry, &patches->virtuals)
		put_pair(&descriptor, entry->address, entry->target);
	buffer_put_uint(&descriptor, patches->slots.count, 4);
	vec_for_each (slot, &patches->slots)
		put_pair(&descriptor, slot->address, slot->target);
	buffer_put_uint(&descriptor, patches->roots.count, 4);
	vec_for_each (root, &patches->roots)
		put_pair(&descriptor, root->address, root->target);
	buffer_put_note(out, NOTE_OWNER, NOTE_PATCH_TABLE, buffer_bytes(&descriptor));
}

static struct cursor
next_list(struct cursor *cursor)
{
	const uint64_t count = cursor_u32(cursor);

	return cursor_over(cursor_bytes(cursor, count * PAIR_BYTES));
}

static bool
next_pair(struct cursor *list, uint64_t *ret_first, uint64_t *ret_second)
{
	*ret_first = cursor_u64(list);
	*ret_second = cursor_u64(list);
	return !list->bad;
}

static bool
read_lists(struct patch_table *patches, struct cursor *cursor, uint32_t version)
{
	uint64_t first, second, previous_end = 0;

	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);) {
		if (first < previous_end || first > INT64_MAX)
			return false;
		previous_end = first + ENTRY_JUMP_LENGTH;
		vec_push(&patches->entries, (struct patch_site){first, second});
	}
	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);) {
		if (second >= OBSTACLE_COUNT)
			return false;
		vec_push(&patches->leftovers, (struct leftover){first, (enum obstacle)second});
	}
	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);)
		vec_push(&patches->pinned, (struct address_range){first, second});
	for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);)
		vec_push(&patches->virtuals, (struct patch_site){first, second});
	if (version > 1) {
		for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);)
			vec_push(&patches->slots, (struct patch_site){first, second});
		for (struct cursor list = next_list(cursor); next_pair(&list, &first, &second);)
			vec_push(&patches->roots, (struct patch_site){first, second});
	}
	return !cursor->bad && !cursor_left(cursor);
}

bool
patch_table_parse(struct patch_table *patches, struct bytes descriptor)
{
	struct cursor cursor = cursor_over(descriptor), ahead = cursor;
	const uint32_t version = cursor_u32(&ahead) == 1 ? 1 : PATCH_TABLE_VERSION;

	*patches = (struct patch_table){0};
	if (!note_check_version(&cursor, PATCH_TABLE_SECTION, version))
		return false;
	patches->eh_frame = cursor_u64(&cursor);
	return read_lists(patches, &cursor, version) || fail("%s is damaged", PATCH_TABLE_SECTION);
}

bool
patch_table_read(struct patch_table *patches, const struct image *generation)
{
	struct bytes descriptor;

	*patches = (struct patch_table){0};
	if (!image_note(generation, PATCH_TABLE_SECTION, &descriptor))
		return fail("%s: no %s, so it is not a generation", generation->path,
			    PATCH_TABLE_SECTION);
	return patch_table_parse(patches, descriptor) || fail_context("%s", generation->path);
}

void
patch_table_deinit(struct patch_table *patches)
{
	vec_deinit(&patches->entries);
	vec_deinit(&patches->leftovers);
	vec_deinit(&patches->pinned);
	vec_deinit(&patches->virtuals);
	vec_deinit(&patches->slots);
	vec_deinit(&patches->roots);
}

bool
patch_table_pins(const struct patch_table *patches, uint64_t return_address)
{
	/* A call that never returns may be the last instruction of its function. */
	const uint64_t call = return_address - 1;
	const size_t count = count_up_to(patches->pinned.items, patches->pinned.count, start, call);

	return count && call < patches->pinned.items[count - 1].end;
}

const struct patch_site *
patch_table_virtual(const struct patch_table *patches, uint64_t code)
{
	const struct patch_site *const entries = patches->virtuals.items;
	const size_t count = count_up_to(entries, patches->virtuals.count, address, code);

	return count && entries[count - 1].address == code ? &entries[count - 1] : NULL;
}
