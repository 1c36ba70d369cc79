#include "lib/generation/generation_file.h"

#include <stddef.h>

#include "lib/arch/arch.h"
#include "lib/base/table.h"
#include "lib/bolt/generation_note.h"

/* It follows the hash in the build-id, and marks a generation whose file is lost. */
enum { ID_PADDING = 0x0c };

void
generation_file_seal(struct buffer *file, size_t id_offset)
{
	uint8_t *const id = memset(file->data + id_offset, 0, GENERATION_ID_BYTES);
	const XXH128_hash_t hash = XXH3_128bits(file->data, file->size);

	memset(id, ID_PADDING, GENERATION_ID_BYTES);
	memcpy(id, &hash, sizeof(hash));
}

static size_t
offset_in(const struct image *file, struct bytes part)
{
	return (size_t)(part.data - file->file.data);
}

bool
generation_file_is_whole(const struct image *file)
{
	AUTO(buffer_deinit) struct buffer copy = {0};

	if (file->build_id.size != GENERATION_ID_BYTES)
		return false;
	buffer_put(&copy, file->file.data, file->file.size);
	generation_file_seal(&copy, offset_in(file, file->build_id));
	return bytes_equal(buffer_bytes(&copy), file->file);
}

uint64_t
generation_file_mapped_size(const struct image *file)
{
	const struct section *last = image_section_by_type(file, SHT_DYNAMIC);

	return last && image_is_generation(file) ? last->header.sh_offset + PAGE_BYTES : 0;
}

struct shift {
	const struct image *file;
	struct buffer *copy;
	uint64_t distance;
};

/* An address of zero stands for none. */
static bool
shift_address(const struct shift *shift, uint64_t offset)
{
	uint64_t address;

	if (offset > shift->copy->size || shift->copy->size - offset < sizeof(address))
		return false;
	memcpy(&address, shift->copy->data + offset, sizeof(address));
	address += address ? shift->distance : 0;
	memcpy(shift->copy->data + offset, &address, sizeof(address));
	return true;
}

/* One field in each of `count` records. */
static bool
shift_column(const struct shift *shift, uint64_t first, size_t count, size_t stride)
{
	for (size_t i = 0; i < count; i++)
		if (!shift_address(shift, first + i * stride))
			return false;
	return true;
}

static bool
shift_headers(const struct shift *shift)
{
	const struct image *const file = shift->file;
	const uint64_t segments = file->header.e_phoff;

	return shift_column(shift, segments + offsetof(Elf64_Phdr, p_vaddr), file->segments.count,
			    sizeof(Elf64_Phdr)) &&
	       shift_column(shift, segments + offsetof(Elf64_Phdr, p_paddr), file->segments.count,
			    sizeof(Elf64_Phdr)) &&
	       shift_column(shift, file->header.e_shoff + offsetof(Elf64_Shdr, sh_addr),
			    file->sections.count, sizeof(Elf64_Shdr));
}

static bool
shift_symbols(const struct shift *shift)
{
	const struct section *const table = image_section_by_type(shift->file, SHT_SYMTAB);

	return table && shift_column(shift, table->header.sh_offset + offsetof(Elf64_Sym, st_value),
				     table->bytes.size / sizeof(Elf64_Sym), sizeof(Elf64_Sym));
}

static bool
shift_dynamic(const struct shift *shift)
{
	const struct section *const table = image_section_by_type(shift->file, SHT_DYNAMIC);

	if (!table)
		return false;
	for (struct cursor entries = cursor_over(table->bytes);
	     cursor_left(&entries) >= sizeof(Elf64_Dyn); cursor_u64(&entries)) {
		const uint64_t tag = cursor_u64(&entries);

		if ((tag == DT_HASH || tag == DT_STRTAB || tag == DT_SYMTAB) &&
		    !shift_address(shift, table->header.sh_offset + entries.offset))
			return false;
	}
	return true;
}

static bool
shift_function_map(const struct shift *shift)
{
	const struct section *const old = image_section_by_name(shift->file, GENERATION_SECTION);
	AUTO(generation_note_deinit) struct generation_note note = {0};
	AUTO(buffer_deinit) struct buffer new = {0};

	if (!old || !generation_note_read(&note, shift->file))
		return false;
	note.bat_shift += shift->distance;
	note.executable_bias += shift->distance;
	vec_for_each (fragment, &note.fragments)
		fragment->address += shift->distance;
	generation_note_write(&note, &new);
	if (new.size != old->bytes.size)
		return false;
	memcpy(shift->copy->data + offset_in(shift->file, old->bytes), new.data, new.size);
	return true;
}

bool
generation_file_shift(const struct image *file, uint64_t distance, struct buffer *out)
{
	const struct shift shift = {file, out, distance};

	out->size = 0;
	buffer_put(out, file->file.data, file->file.size);
	if (!generation_file_is_whole(file) || !shift_headers(&shift) || !shift_symbols(&shift) ||
	    !shift_dynamic(&shift) || !shift_function_map(&shift))
		return fail("%s is damaged", file->path);
	generation_file_seal(out, offset_in(file, file->build_id));
	return true;
}
