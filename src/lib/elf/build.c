#include "lib/elf/build.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/table.h"

/* Linux maps segments at this grain or a multiple of it. */
enum { SMALLEST_PAGE = 4096 };

/* The first loaded segment from `*index` on, or NULL. */
static const Elf64_Phdr *
next_load(const struct image *image, size_t *index)
{
	while (*index < image->segments.count)
		if (image->segments.items[(*index)++].p_type == PT_LOAD)
			return &image->segments.items[*index - 1];
	return NULL;
}

/* Without the ELF header and the program headers after it, which say where things are stored. */
static struct bytes
lasting_bytes(const struct image *image, const Elf64_Phdr *segment)
{
	uint64_t skip = segment->p_offset ? 0 : sizeof(Elf64_Ehdr);

	if (skip && image->header.e_phoff == skip)
		skip += image->header.e_phnum * sizeof(Elf64_Phdr);
	if (skip >= segment->p_filesz)
		return (struct bytes){0};
	return (struct bytes){image->file.data + segment->p_offset + skip,
			      segment->p_filesz - skip};
}

struct build_id_text
build_identity(const struct image *image)
{
	struct build_id_text result;
	XXH128_hash_t hash = {0};
	size_t index = 0;

	if (image->build_id.size)
		return build_id_text(image->build_id);
	for (const Elf64_Phdr *segment; (segment = next_load(image, &index));) {
		const struct bytes bytes = lasting_bytes(image, segment);
		const XXH128_hash_t own = XXH3_128bits(bytes.data, bytes.size);
		const uint64_t chain[] = {hash.low64, hash.high64,      own.low64,
					  own.high64, segment->p_vaddr, segment->p_memsz};

		hash = XXH3_128bits(chain, sizeof(chain));
	}
	snprintf(result.text, sizeof(result.text), "h%016" PRIx64 "%016" PRIx64,
		 (uint64_t)hash.high64, (uint64_t)hash.low64);
	return result;
}

bool
images_are_same_build(const struct image *a, const struct image *b)
{
	if (a->build_id.size && b->build_id.size)
		return bytes_equal(a->build_id, b->build_id);
	return images_have_same_segments(a, b);
}

bool
images_have_same_segments(const struct image *a, const struct image *b)
{
	for (size_t in_a = 0, in_b = 0;;) {
		const Elf64_Phdr *const left = next_load(a, &in_a);
		const Elf64_Phdr *const right = next_load(b, &in_b);

		if (!left || !right)
			return !left && !right;
		if (left->p_vaddr != right->p_vaddr || left->p_memsz != right->p_memsz ||
		    !bytes_equal(lasting_bytes(a, left), lasting_bytes(b, right)))
			return false;
	}
}

/* Neighbouring segments may share a page of the file, and a mapping starts at a page's start. */
bool
image_bias_of_mapping(const struct image *image, uint64_t start, uint64_t length, uint64_t offset,
		      uint64_t *ret)
{
	const Elf64_Phdr *mapped = NULL;

	vec_for_each (segment, &image->segments) {
		if (!segment_is_code(segment))
			continue;
		if (!image_is_pie(image)) {
			if (segment->p_vaddr < start + length &&
			    start < segment->p_vaddr + segment->p_filesz)
				mapped = segment;
		} else if (offset < segment->p_offset + segment->p_filesz &&
			   segment->p_offset < offset + length &&
			   (!mapped ||
			    segment->p_offset / SMALLEST_PAGE == offset / SMALLEST_PAGE)) {
			mapped = segment;
		}
	}
	*ret = mapped && image_is_pie(image) ? start - offset - (mapped->p_vaddr - mapped->p_offset)
					     : 0;
	return mapped;
}
