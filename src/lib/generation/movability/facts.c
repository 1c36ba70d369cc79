#include "lib/generation/movability/facts.h"

#include "lib/arch/arch.h"

const struct function *
scan_enter(struct scan *scan, const struct function *likely, uint64_t address)
{
	const struct function *function = likely && address - likely->address < likely->size
						  ? likely
						  : function_containing(scan->program, address);

	if (function && address - function->address < 16)
		facts_of(scan->movability, function)->entered |=
			(uint16_t)(1U << (address - function->address));
	return function;
}

bool
starts_instruction(const struct scan *scan, uint64_t address)
{
	const uint64_t offset = address - scan->code.start;

	return offset < scan->code.end - scan->code.start &&
	       (scan->starts[offset / 8] >> offset % 8 & 1);
}

bool
name_is_among(const char *name, const char *words)
{
	const size_t length = strcspn(name, "@");

	for (const char *end; (end = strchr(words, ' ')); words = end + 1)
		if ((size_t)(end - words) == length && memcmp(words, name, length) == 0)
			return true;
	return false;
}

bool
section_is_plain_data(const struct section *section)
{
	return section->header.sh_type == SHT_PROGBITS &&
	       (section->header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
	       !name_is_among(section->name, ".eh_frame .eh_frame_hdr .gcc_except_table .sframe ");
}

bool
section_is_custom(const struct section *section)
{
	return section && strncmp(section->name, ".rodata", strlen(".rodata")) != 0 &&
	       strncmp(section->name, ".data", strlen(".data")) != 0;
}

void
leave_listed(struct scan *scan, uint64_t address)
{
	const struct function *function = function_containing(scan->program, address);

	if (function && function->symbol && starts_instruction(scan, address))
		movability_leave(scan->movability, function, OBSTACLE_PC_TABLE);
}

bool
address_is_in_got(const struct image *image, uint64_t address)
{
	const struct section *section = image_section_containing(image, address);

	return section && name_is_among(section->name, ".got .got.plt ");
}

static void
bind_relocations(struct scan *scan, const struct section *section)
{
	const struct image *image = &scan->program->image;

	for (struct cursor cursor = cursor_over(section->bytes);
	     cursor_left(&cursor) >= sizeof(Elf64_Rela);) {
		const uint64_t place = cursor_u64(&cursor), info = cursor_u64(&cursor);
		const uint64_t addend = cursor_u64(&cursor);
		const enum reloc_kind kind = reloc_kind_of(ELF64_R_TYPE(info));

		if (kind == RELOC_BIASED) {
			vec_push(&scan->bindings, (struct binding){place, addend, ""});
		} else if (kind == RELOC_GOT_SLOT || kind == RELOC_WORD) {
			const struct symbol symbol = relocation_symbol(image, section, info);

			vec_push(&scan->bindings,
				 (struct binding){place,
						  symbol.section ? symbol.address + addend : 0,
						  symbol.name});
		}
	}
}

/* Any word that looks like an address counts, since one too many only keeps a function back. */
static void
bind_words(struct scan *scan, const struct section *section)
{
	struct cursor cursor = cursor_over(section->bytes);

	cursor_bytes(&cursor, -section->header.sh_addr % sizeof(uint64_t));
	while (cursor_left(&cursor) >= sizeof(uint64_t)) {
		const uint64_t place = section->header.sh_addr + cursor.offset;
		const uint64_t value = cursor_u64(&cursor);

		if (value >= scan->code.start &&
		    image_segment_containing(&scan->program->image, value))
			vec_push(&scan->bindings, (struct binding){place, value, ""});
	}
}

void
read_bindings(struct scan *scan)
{
	const struct image *image = &scan->program->image;

	vec_for_each (section, &image->sections) {
		if (section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC))
			bind_relocations(scan, section);
		else if (section_is_plain_data(section) &&
			 (!image_is_pie(image) || (has_packed_relocations(image) &&
						   (section->header.sh_flags & SHF_WRITE))))
			bind_words(scan, section);
	}
}
