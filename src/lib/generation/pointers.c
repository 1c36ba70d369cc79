#include "lib/generation/pointers.h"

#include "lib/arch/arch.h"

static bool
section_has(const struct image *image, size_t index, uint64_t flag)
{
	return index < image->sections.count &&
	       (image->sections.items[index].header.sh_flags & flag);
}

bool
symbol_is_in_code(const struct program *program, const struct symbol *symbol)
{
	return section_has(&program->image, symbol->section, SHF_EXECINSTR);
}

/* Whether it holds the linker's relocations for a section with this flag. */
static bool
relocates(const struct image *image, const struct section *section, uint64_t flag)
{
	return section->header.sh_type == SHT_RELA && !(section->header.sh_flags & SHF_ALLOC) &&
	       section_has(image, section->header.sh_info, flag);
}

bool
slots_available(const struct program *program)
{
	const struct image *image = &program->image;
	uint64_t flags = 0;

	if (image_dynamic(image, DT_TEXTREL, &flags) ||
	    (image_dynamic(image, DT_FLAGS, &flags) && (flags & DF_TEXTREL)))
		return fail(
			"%s: the dynamic linker rewrites its code; compile it all with -fPIE or -fPIC",
			image->path);
	vec_for_each (section, &image->sections)
		if (relocates(image, section, SHF_EXECINSTR))
			return true;
	return fail(
		"%s: no relocations; give it to elfrecover first, or link it with -Wl,--emit-relocs",
		image->path);
}

static void
add_slot(struct slots *slots, const struct program *program, const Elf64_Rela *relocation,
	 bool in_code)
{
	const struct symbol *symbol = &program->symbols.items[ELF64_R_SYM(relocation->r_info)];
	const enum reloc_kind kind = reloc_kind_of(ELF64_R_TYPE(relocation->r_info));
	struct slot slot = {.place = relocation->r_offset,
			    .is_word = kind == RELOC_WORD &&
				       relocation->r_offset % sizeof(uint64_t) == 0};
	uint64_t address = symbol->address;

	switch (kind) {
	case RELOC_PC_RELATIVE:
		/* Decoding finds these, and the ones within a section that have no relocation. */
		if (in_code)
			return;
		slot.is_relative = true;
		/* fall through */
	case RELOC_WORD:
	case RELOC_NARROW:
		address += (uint64_t)relocation->r_addend;
		break;
	case RELOC_VIA_GOT:
		break;
	default:
		return;
	}
	slot.code = symbol_is_in_code(program, symbol) ? address : 0;
	if (in_code)
		vec_push(&slots->in_code, slot);
	else if (slot.code)
		vec_push(&slots->in_data, slot);
}

static void
read_section(struct slots *slots, const struct program *program, const struct section *section)
{
	const bool in_code = relocates(&program->image, section, SHF_EXECINSTR);
	Elf64_Rela relocation;

	for (struct cursor cursor = cursor_over(section->bytes);
	     cursor_left(&cursor) >= sizeof(relocation);) {
		relocation.r_offset = cursor_u64(&cursor);
		relocation.r_info = cursor_u64(&cursor);
		relocation.r_addend = (int64_t)cursor_u64(&cursor);
		if (ELF64_R_SYM(relocation.r_info) < program->symbols.count)
			add_slot(slots, program, &relocation, in_code);
	}
}

bool
has_packed_relocations(const struct image *image)
{
	enum { RELR_TAG = 36 }; /* DT_RELR, which older <elf.h> lacks */
	uint64_t unused;

	return image_dynamic(image, RELR_TAG, &unused);
}

/* The C++ ABI names vtables _ZTV..., and the ones for use during construction _ZTC.... */
static void
mark_vtable(struct slots *slots, const struct image *image, const struct symbol *symbol)
{
	struct slot *const items = slots->in_data.items;

	if (symbol->type != STT_OBJECT ||
	    (strncmp(symbol->name, "_ZTV", 4) != 0 && strncmp(symbol->name, "_ZTC", 4) != 0) ||
	    !image_stays_read_only(image, symbol->address, symbol->size))
		return;
	for (size_t i = count_up_to(items, slots->in_data.count, place, symbol->address - 1);
	     i < slots->in_data.count && items[i].place - symbol->address < symbol->size; i++)
		items[i].in_vtable = items[i].is_word;
}

static int
compare_slots(const void *a, const void *b)
{
	return COMPARE(((const struct slot *)a)->place, ((const struct slot *)b)->place);
}

void
slots_read(struct slots *slots, const struct program *program)
{
	const struct image *image = &program->image;

	*slots = (struct slots){0};
	vec_for_each (section, &image->sections)
		if (relocates(image, section, SHF_ALLOC) &&
		    strcmp(section->name, ".rela.eh_frame") != 0 &&
		    strcmp(section->name, ".rela.sframe") != 0)
			read_section(slots, program, section);
	vec_sort(&slots->in_code, compare_slots);
	vec_sort(&slots->in_data, compare_slots);
	for (size_t i = 0; i < program->symbols.count; i++)
		mark_vtable(slots, image, &program->symbols.items[i]);
}

void
slots_deinit(struct slots *slots)
{
	vec_deinit(&slots->in_code);
	vec_deinit(&slots->in_data);
}
