#include "ocolos-swap/load/lookup/static_tables.h"

#include "lib/arch/arch.h"
#include "lib/base/buffer.h"
#include "lib/elf/eh_frame.h"
#include "ocolos-swap/load/lookup/debugger.h"

enum { PT_PROPERTY = 0x6474e553, HEADER_BYTES = 12, ROW_BYTES = 8 };

/* The one form of .eh_frame_hdr that linkers write. */
static const uint8_t version_and_encodings[] = {1, EH_PC_RELATIVE | EH_SDATA4, EH_UDATA4,
						EH_DATA_RELATIVE | EH_SDATA4};

/* Holders keep their count of headers, so ours replace some that matter only at the start. */
static const uint32_t spare_types[] = {PT_GNU_EH_FRAME, PT_GNU_RELRO, PT_GNU_STACK, PT_PROPERTY,
				       PT_NOTE};

static uint64_t
read_distance(struct cursor *cursor)
{
	return (uint64_t)(int32_t)cursor_u32(cursor);
}

/* A program that has no such table registers its own frames, which are searched first. */
static bool
add_rows(struct static_tables *tables, const struct object *object)
{
	const Elf64_Phdr *const segment = image_segment_by_type(object->image, PT_GNU_EH_FRAME);

	if (!segment)
		return true;
	const uint64_t header = object->bias + segment->p_vaddr;
	struct cursor cursor = cursor_over(image_bytes_at(object->image, segment->p_vaddr));
	const bool is_usual =
		bytes_equal(cursor_bytes(&cursor, sizeof(version_and_encodings)),
			    (struct bytes){version_and_encodings, sizeof(version_and_encodings)});
	const uint64_t eh_frame = header + sizeof(version_and_encodings) + read_distance(&cursor);

	tables->eh_frame = tables->eh_frame ?: eh_frame;
	for (uint32_t left = cursor_u32(&cursor); is_usual && left && !cursor.bad; left--) {
		const uint64_t code = header + read_distance(&cursor);

		vec_push(&tables->rows, (struct search_row){code, header + read_distance(&cursor)});
	}
	return (is_usual && !cursor.bad) ||
	       fail_as(FAILURE_UNSUPPORTED,
		       "%s has no usable search table in its .eh_frame_hdr; link it dynamically",
		       object_path(object));
}

/* The index of the header that is the nth best to replace, or their count. */
static size_t
spare_segment(const struct image *image, size_t nth)
{
	for (size_t rank = 0; rank < ARRAY_SIZE(spare_types); rank++)
		for (size_t i = 0; i < image->segments.count; i++)
			if (image->segments.items[i].p_type == spare_types[rank] && !nth--)
				return i;
	return image->segments.count;
}

static int
compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct search_row *)a)->code, ((const struct search_row *)b)->code);
}

bool
static_tables_init(struct static_tables *tables, const struct process *process,
		   struct address_range span)
{
	const struct object *const executable = process->executable;

	*tables = (struct static_tables){.executable = executable, .span = span};
	if (spare_segment(executable->image, 1) == executable->image->segments.count)
		return fail_as(
			FAILURE_UNSUPPORTED,
			"%s has no program headers to spare; link it with --eh-frame-hdr and "
			"-z noexecstack",
			object_path(executable));
	if (!add_rows(tables, executable))
		return false;
	vec_for_each (slot, &process->objects) {
		struct object *const object = *slot;

		if (object->role == OBJECT_GENERATION && object->image)
			vec_push(&tables->generations, object);
		if (object->image && object->code.start >= span.start &&
		    object->code.end <= span.end && !add_rows(tables, object))
			return false;
	}
	vec_sort(&tables->rows, compare_rows);
	return true;
}

void
static_tables_deinit(struct static_tables *tables)
{
	vec_deinit(&tables->rows);
	vec_deinit(&tables->generations);
}

uint64_t
static_tables_header_offset(const struct object *executable)
{
	return executable->image->segments.count * sizeof(Elf64_Phdr);
}

uint64_t
static_tables_links_offset(const struct static_tables *tables)
{
	return static_tables_header_offset(tables->executable) + HEADER_BYTES +
	       tables->rows.count * ROW_BYTES;
}

/* Each is followed by its path.  Debuggers take the first for the program. */
static void
write_links(const struct static_tables *tables, uint64_t address, struct buffer *out)
{
	uint64_t previous = 0;

	for (size_t i = 0; i <= tables->generations.count; i++) {
		const struct object *const object =
			i ? tables->generations.items[i - 1] : tables->executable;
		const char *const path = i ? object->mapping.path : "";
		const uint64_t here = address + out->size;
		struct debug_link link = debug_link_of(object, here + sizeof(link), previous);

		if (i < tables->generations.count)
			link.next = link.name + strlen(path) + 1;
		buffer_put(out, &link, sizeof(link));
		buffer_put_string(out, path);
		previous = here;
	}
}

uint64_t
static_tables_size(const struct static_tables *tables)
{
	AUTO(buffer_deinit) struct buffer links = {0};

	write_links(tables, 0, &links);
	return static_tables_links_offset(tables) + links.size;
}

static void
write_segments(const struct static_tables *tables, uint64_t address, struct buffer *out)
{
	const struct image *const image = tables->executable->image;
	const uint64_t bias = tables->executable->bias;
	const uint64_t header = static_tables_header_offset(tables->executable);

	for (size_t i = 0; i < image->segments.count; i++) {
		Elf64_Phdr segment = image->segments.items[i];

		if (i == spare_segment(image, 0))
			segment = (Elf64_Phdr){
				PT_GNU_EH_FRAME, PF_R, .p_vaddr = address + header - bias,
				.p_memsz = static_tables_links_offset(tables) - header};
		else if (i == spare_segment(image, 1))
			segment = (Elf64_Phdr){PT_LOAD, PF_R | PF_X,
					       .p_vaddr = tables->span.start - bias,
					       .p_memsz = tables->span.end - tables->span.start,
					       .p_align = PAGE_BYTES};
		else if (segment.p_type == PT_PHDR) /* musl finds the bias by it */
			segment.p_vaddr = address - bias;
		buffer_put(out, &segment, sizeof(segment));
	}
}

void
static_tables_write(const struct static_tables *tables, uint64_t address, struct buffer *out)
{
	const uint64_t header = address + static_tables_header_offset(tables->executable);

	write_segments(tables, address, out);
	buffer_put(out, version_and_encodings, sizeof(version_and_encodings));
	buffer_put_uint(out, tables->eh_frame - (header + sizeof(version_and_encodings)), 4);
	buffer_put_uint(out, tables->rows.count, 4);
	vec_for_each (row, &tables->rows) {
		buffer_put_uint(out, row->code - header, 4);
		buffer_put_uint(out, row->record - header, 4);
	}
	write_links(tables, address, out);
}
