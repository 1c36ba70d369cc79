#define ZLIB_CONST
#include "lib/bolt/embed.h"

#include <inttypes.h>
#include <zlib.h>

#include "lib/base/buffer.h"
#include "lib/base/table.h"
#include "lib/elf/note.h"

enum { DEFLATE_BEST_RATIO = 1032 };

static uint64_t
loaded_size(const struct image *image)
{
	uint64_t size = sizeof(Elf64_Ehdr);

	vec_for_each (segment, &image->segments)
		if (segment->p_filesz && segment->p_offset + segment->p_filesz > size)
			size = segment->p_offset + segment->p_filesz;
	return size;
}

static void
put_section_table(struct buffer *file, uint64_t base, Elf64_Ehdr *header,
		  const Elf64_Shdr *sections, size_t count)
{
	buffer_extend(file, -(base + file->size) % 8);
	header->e_shoff = base + file->size;
	header->e_shnum = (uint16_t)count;
	buffer_put(file, sections, count * sizeof(*sections));
}

/* The original's loaded part and its symbols: still an ELF file, so that one reader serves. */
static void
prune(const struct image *original, struct buffer *ret)
{
	const struct section *const symbols = image_section_by_type(original, SHT_SYMTAB);
	const size_t count = original->sections.count;
	const uint64_t loaded = loaded_size(original);
	AUTO_FREE Elf64_Shdr *headers = xcalloc(count, sizeof(*headers));
	Elf64_Ehdr header = original->header;

	buffer_put(ret, original->file.data, loaded);
	for (size_t i = 1; i < count; i++) {
		const struct section *const section = &original->sections.items[i];

		headers[i] = section->header;
		if (section == symbols || (symbols && i == symbols->header.sh_link) ||
		    i == header.e_shstrndx) {
			headers[i].sh_offset = ret->size;
			buffer_put(ret, section->bytes.data, section->bytes.size);
		} else if (headers[i].sh_offset + section->bytes.size > loaded) {
			headers[i].sh_type = SHT_NOBITS;
		}
	}
	put_section_table(ret, 0, &header, headers, count);
	memcpy(ret->data, &header, sizeof(header));
}

/*
 * BOLT leaves most of the original where it was, so the difference is nearly all zeros.  The ELF
 * header is left out, since adding the note changes it.
 */
static void
toggle_shared(uint8_t *restrict original, const uint8_t *restrict carrier, uint64_t shared)
{
	uint64_t i = sizeof(Elf64_Ehdr);

	for (uint64_t word, mask; i + sizeof(word) <= shared; i += sizeof(word)) {
		memcpy(&word, original + i, sizeof(word));
		memcpy(&mask, carrier + i, sizeof(mask));
		word ^= mask;
		memcpy(original + i, &word, sizeof(word));
	}
	for (; i < shared; i++)
		original[i] ^= carrier[i];
}

static bool
make_note(const struct image *bolted, const struct image *original, struct buffer *ret)
{
	AUTO(buffer_deinit) struct buffer pruned = {0};
	AUTO(buffer_deinit) struct buffer descriptor = {0};
	AUTO_FREE char *path = realpath(original->path, NULL);
	uint64_t shared = loaded_size(original);

	prune(original, &pruned);
	if (pruned.size > EMBED_LIMIT)
		return fail("%s: over the %" PRIu64 " MiB that a note may hold; use --orig instead",
			    original->path, EMBED_LIMIT >> 20);
	if (shared > bolted->file.size)
		shared = bolted->file.size;
	buffer_put_uint(&descriptor, EMBED_VERSION, 4);
	buffer_put_uint(&descriptor, pruned.size, 8);
	buffer_put_uint(&descriptor, shared, 8);
	buffer_put_uint(&descriptor, XXH3_64bits(pruned.data, pruned.size), 8);
	buffer_put_string(&descriptor, path ?: original->path);
	toggle_shared(pruned.data, bolted->file.data, shared);

	const size_t start = descriptor.size;
	uLongf size = compressBound(pruned.size);
	if (compress(buffer_extend(&descriptor, size), &size, pruned.data, pruned.size) != Z_OK)
		return fail("out of memory while compressing %s", original->path);
	descriptor.size = start + size;
	buffer_put_note(ret, NOTE_OWNER, NOTE_ORIGINAL, buffer_bytes(&descriptor));
	return true;
}

/* Everything new goes after the old file's last byte, so no offset in that changes. */
bool
embed_write(const struct image *bolted, const struct image *original, FILE *stream)
{
	const struct section *const old_note = image_section_by_name(bolted, EMBED_SECTION);
	const uint64_t base = bolted->file.size;
	Elf64_Ehdr header = bolted->header;
	AUTO(buffer_deinit) struct buffer tail = {0};
	const size_t note_index =
		old_note ? (size_t)(old_note - bolted->sections.items) : bolted->sections.count;
	AUTO_FREE Elf64_Shdr *sections = xcalloc(bolted->sections.count + 1, sizeof(*sections));
	Elf64_Shdr *const note = &sections[note_index];

	if (header.e_shstrndx >= bolted->sections.count ||
	    bolted->sections.count >= SHN_LORESERVE - 1 ||
	    original->sections.count >= SHN_LORESERVE)
		return fail("%s: too many sections to add one; use --orig instead", bolted->path);
	for (size_t i = 0; i < bolted->sections.count; i++)
		sections[i] = bolted->sections.items[i].header;
	if (!old_note) {
		const struct bytes names = bolted->sections.items[header.e_shstrndx].bytes;

		buffer_put(&tail, names.data, names.size);
		buffer_put_string(&tail, EMBED_SECTION);
		sections[header.e_shstrndx].sh_offset = base;
		sections[header.e_shstrndx].sh_size = tail.size;
		*note = (Elf64_Shdr){
			.sh_name = (uint32_t)names.size, .sh_type = SHT_NOTE, .sh_addralign = 4};
	}
	buffer_extend(&tail, -(base + tail.size) % 4);
	note->sh_offset = base + tail.size;
	if (!make_note(bolted, original, &tail))
		return false;
	note->sh_size = base + tail.size - note->sh_offset;
	put_section_table(&tail, base, &header, sections, bolted->sections.count + !old_note);

	fwrite(&header, sizeof(header), 1, stream);
	fwrite(bolted->file.data + sizeof(header), base - sizeof(header), 1, stream);
	fwrite(tail.data, tail.size, 1, stream);
	return true;
}

static bool
damaged(void)
{
	return fail(EMBED_SECTION " is damaged, or the file was changed after it was added; run "
				  "batrev --embed again, or use --orig");
}

bool
embed_parse(struct bytes descriptor, struct bytes carrier, struct image *ret)
{
	struct cursor cursor = cursor_over(descriptor);

	*ret = (struct image){0};
	if (!note_check_version(&cursor, EMBED_SECTION, EMBED_VERSION))
		return false;

	const uint64_t size = cursor_u64(&cursor);
	const uint64_t shared = cursor_u64(&cursor);
	const uint64_t checksum = cursor_u64(&cursor);
	const char *const path = cursor_string(&cursor);
	const struct bytes packed = cursor_bytes(&cursor, cursor_left(&cursor));
	if (size > EMBED_LIMIT)
		return fail(EMBED_SECTION " claims %" PRIu64 " MiB, over the limit of %" PRIu64
					  "; run batrev --embed again, or use --orig",
			    size >> 20, EMBED_LIMIT >> 20);
	if (cursor.bad || size > packed.size * DEFLATE_BEST_RATIO || shared > size ||
	    shared > carrier.size)
		return damaged();

	uint8_t *const data = xmalloc(size);
	uLongf unpacked = size;
	if (uncompress(data, &unpacked, packed.data, packed.size) == Z_OK && unpacked == size) {
		toggle_shared(data, carrier.data, shared);
		if (XXH3_64bits(data, size) == checksum)
			return image_adopt(ret, data, size, path);
	}
	free(data);
	return damaged();
}

bool
embed_read(const struct image *bolted, struct image *ret)
{
	struct bytes descriptor;

	*ret = (struct image){0};
	if (!image_note(bolted, EMBED_SECTION, &descriptor) ||
	    !embed_parse(descriptor, bolted->file, ret))
		return fail_context("%s", bolted->path);
	image_release_pages(bolted);
	return true;
}
