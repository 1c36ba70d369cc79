#include "lib/elf/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"

static bool
holds(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->file.size && size <= image->file.size - offset;
}

static bool
cut_short(void)
{
	return fail("the file is cut short or damaged; copy or build it again");
}

static bool
read_header(struct image *image)
{
	Elf64_Ehdr *const header = &image->header;

	if (!holds(image, 0, SELFMAG) || memcmp(image->file.data, ELFMAG, SELFMAG) != 0)
		return fail("not an ELF file; name the executable itself");
	if (!holds(image, 0, sizeof(*header)))
		return cut_short();
	memcpy(header, image->file.data, sizeof(*header));
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != EM_X86_64)
		return fail("built for another machine; only x86-64 programs are supported");
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return fail("not a linked program; name the executable itself");
	/* libelf would quietly report no sections instead. */
	if (!holds(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)) ||
	    !holds(image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
		return cut_short();
	return true;
}

static bool
read_segments(struct image *image)
{
	const bool is_debug_file = image_is_debug_file(image);

	for (int i = 0; i < image->header.e_phnum; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(image->elf, i, &segment))
			return cut_short();
		/* eu-strip leaves a debug file the program headers of the whole. */
		if (is_debug_file)
			segment.p_filesz = 0;
		if (segment.p_filesz && !holds(image, segment.p_offset, segment.p_filesz))
			return cut_short();
		vec_push(&image->segments, segment);
	}
	return true;
}

static bool
read_sections(struct image *image)
{
	size_t count, names;

	if (elf_getshdrnum(image->elf, &count) != 0 ||
	    (count && elf_getshdrstrndx(image->elf, &names) != 0))
		return cut_short();
	for (size_t i = 0; i < count; i++) {
		struct section section = {0};
		const Elf64_Shdr *const header = &section.header;

		if (!gelf_getshdr(elf_getscn(image->elf, i), &section.header))
			return cut_short();
		if (header->sh_type != SHT_NOBITS && header->sh_type != SHT_NULL) {
			if (!holds(image, header->sh_offset, header->sh_size))
				return cut_short();
			section.bytes = (struct bytes){image->file.data + header->sh_offset,
						       header->sh_size};
		}
		vec_push(&image->sections, section);
	}
	for (size_t i = 0; i < count; i++)
		image->sections.items[i].name =
			image_string(image, names, image->sections.items[i].header.sh_name);
	return true;
}

/* For a file whose section headers are gone, or whose linker merged its notes. */
static struct bytes
build_id_in_segments(const struct image *image)
{
	static const struct bytes gnu = {(const uint8_t *)ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)};

	vec_for_each (segment, &image->segments) {
		if (segment->p_type != PT_NOTE || !segment->p_filesz)
			continue;

		const size_t alignment = segment->p_align == 8 ? 8 : 4;
		struct cursor notes = cursor_over(
			(struct bytes){image->file.data + segment->p_offset, segment->p_filesz});
		while (cursor_left(&notes)) {
			const uint32_t owner_size = cursor_u32(&notes), size = cursor_u32(&notes);
			const uint32_t type = cursor_u32(&notes);
			const struct bytes owner = cursor_bytes(&notes, owner_size);

			cursor_bytes(&notes, -notes.offset % alignment);
			const struct bytes descriptor = cursor_bytes(&notes, size);
			if (type == NT_GNU_BUILD_ID && bytes_equal(owner, gnu))
				return descriptor;
			cursor_bytes(&notes, -notes.offset % alignment);
		}
	}
	return (struct bytes){0};
}

static bool
parse(struct image *image)
{
	if (!read_header(image))
		return false;
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)image->file.data, image->file.size);
	if (!image->elf)
		return fail("%s; copy or build it again", elf_errmsg(-1));
	if (!read_sections(image) || !read_segments(image))
		return false;
	if (!image_note(image, ".note.gnu.build-id", &image->build_id))
		image->build_id = build_id_in_segments(image);
	return true;
}

bool
image_open(struct image *image, const char *path)
{
	/* The path may come from a recording and name a FIFO, which must not hang us. */
	AUTO(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	*image = (struct image){0};
	return fd < 0 ? fail_errno("cannot open '%s'", path) : image_open_fd(image, fd, path);
}

bool
image_open_fd(struct image *image, int fd, const char *path)
{
	struct stat status;

	*image = (struct image){.path = xstrdup(path)};
	if (fstat(fd, &status) != 0)
		return fail_errno("cannot read '%s'", path);
	if (!S_ISREG(status.st_mode))
		return fail("%s: not a regular file; name the executable itself", path);
	if (status.st_size > 0) {
		void *const data =
			mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
		if (data == MAP_FAILED)
			return fail_errno("cannot map '%s'", path);
		image->file = (struct bytes){data, (size_t)status.st_size};
		image->mapped = true;
	}
	return parse(image) || fail_context("%s", path);
}

bool
image_adopt(struct image *image, void *data, size_t size, const char *path)
{
	*image = (struct image){.path = xstrdup(path), .file = {data, size}};
	return parse(image) || fail_context("%s", path);
}

void
image_deinit(struct image *image)
{
	elf_end(image->elf);
	if (image->mapped)
		munmap((void *)image->file.data, image->file.size);
	else
		free((void *)image->file.data);
	vec_deinit(&image->segments);
	vec_deinit(&image->sections);
	free(image->path);
	*image = (struct image){0};
}

bool
image_is_executable(const struct image *image)
{
	uint64_t value;

	/* Linkers older than DF_1_PIE still give every executable a DT_DEBUG. */
	return !image_is_pie(image) || image_dynamic(image, DT_DEBUG, &value) ||
	       (image_dynamic(image, DT_FLAGS_1, &value) && (value & DF_1_PIE));
}

bool
image_is_debug_file(const struct image *image)
{
	const struct section *const text = image_section_by_name(image, ".text");

	return text && text->header.sh_type == SHT_NOBITS;
}

const struct section *
image_section_by_name(const struct image *image, const char *name)
{
	vec_for_each (section, &image->sections)
		if (strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

const struct section *
image_section_by_type(const struct image *image, uint32_t type)
{
	vec_for_each (section, &image->sections)
		if (section->header.sh_type == type)
			return section;
	return NULL;
}

const struct section *
image_section_containing(const struct image *image, uint64_t address)
{
	vec_for_each (section, &image->sections) {
		const Elf64_Shdr *const header = &section->header;
		/* .tbss takes no addresses: it overlaps whatever follows it. */
		const bool is_tbss = (header->sh_flags & SHF_TLS) && header->sh_type == SHT_NOBITS;

		if ((header->sh_flags & SHF_ALLOC) && !is_tbss &&
		    address - header->sh_addr < header->sh_size)
			return section;
	}
	return NULL;
}

const Elf64_Phdr *
image_segment_by_type(const struct image *image, uint32_t type)
{
	vec_for_each (segment, &image->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const Elf64_Phdr *
image_segment_containing(const struct image *image, uint64_t address)
{
	vec_for_each (segment, &image->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

struct bytes
image_bytes_at(const struct image *image, uint64_t address)
{
	const Elf64_Phdr *const segment = image_segment_containing(image, address);

	if (!segment || address - segment->p_vaddr >= segment->p_filesz)
		return (struct bytes){0};
	const uint64_t offset = address - segment->p_vaddr;
	return (struct bytes){image->file.data + segment->p_offset + offset,
			      segment->p_filesz - offset};
}

struct cursor
image_range(const struct image *image, uint64_t address, uint64_t size)
{
	struct cursor segment = cursor_over(image_bytes_at(image, address));
	const struct bytes bytes = cursor_bytes(&segment, size);

	return (struct cursor){.bytes = bytes, .bad = segment.bad};
}

bool
image_note(const struct image *image, const char *section_name, struct bytes *ret)
{
	const struct section *const section = image_section_by_name(image, section_name);

	if (!section)
		return fail("no %s section", section_name);

	struct cursor cursor = cursor_over(section->bytes);
	const uint64_t owner_size = cursor_u32(&cursor);
	const uint32_t descriptor_size = cursor_u32(&cursor);
	cursor_u32(&cursor);
	cursor_bytes(&cursor, owner_size + -owner_size % 4);
	*ret = cursor_bytes(&cursor, descriptor_size);
	return !cursor.bad || fail("%s is cut short; copy or build the file again", section_name);
}

const char *
image_string(const struct image *image, size_t section_index, uint64_t offset)
{
	if (section_index >= image->sections.count)
		return "";

	/* A table that ends in a zero ends each of its strings, so none need be read here. */
	const struct bytes table = image->sections.items[section_index].bytes;
	if (offset >= table.size || table.data[table.size - 1] != 0)
		return "";
	return (const char *)table.data + offset;
}

bool
image_dynamic(const struct image *image, int64_t tag, uint64_t *ret)
{
	vec_for_each (segment, &image->segments) {
		if (segment->p_type != PT_DYNAMIC || !segment->p_filesz)
			continue;

		struct cursor cursor = cursor_over(
			(struct bytes){image->file.data + segment->p_offset, segment->p_filesz});
		for (int64_t found; (found = (int64_t)cursor_u64(&cursor)) != DT_NULL;) {
			*ret = cursor_u64(&cursor);
			if (found == tag)
				return !cursor.bad;
		}
	}
	return false;
}

void
image_release_pages(const struct image *image)
{
	if (image->mapped)
		madvise((void *)image->file.data, image->file.size, MADV_DONTNEED);
}

struct build_id_text
build_id_text(struct bytes id)
{
	struct build_id_text result = {"none"};

	for (size_t i = 0; i < id.size && 2 * i + 2 < sizeof(result.text); i++)
		snprintf(result.text + 2 * i, 3, "%02x", id.data[i]);
	return result;
}

bool
image_stays_read_only(const struct image *image, uint64_t address, uint64_t size)
{
	vec_for_each (segment, &image->segments) {
		const uint64_t offset = address - segment->p_vaddr;

		if ((segment->p_type == PT_GNU_RELRO ||
		     (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))) &&
		    offset < segment->p_memsz && size <= segment->p_memsz - offset)
			return true;
	}
	return false;
}
