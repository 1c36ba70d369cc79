#include "lib/elf/dynamic_relocations.h"

static struct cursor
table_at(const struct image *image, int64_t tag)
{
	uint64_t address;

	return cursor_over(image_dynamic(image, tag, &address) ? image_bytes_at(image, address)
							       : (struct bytes){0});
}

struct relocation_reader
relocation_reader_over(const struct image *image, enum relocation_table table)
{
	const bool of_plt = table == RELOCATIONS_OF_PLT;
	uint64_t size = 0;

	image_dynamic(image, of_plt ? DT_PLTRELSZ : DT_RELASZ, &size);
	return (struct relocation_reader){table_at(image, of_plt ? DT_JMPREL : DT_RELA),
					  table_at(image, DT_SYMTAB), size / sizeof(Elf64_Rela)};
}

bool
relocation_reader_next(struct relocation_reader *reader, struct dynamic_relocation *ret)
{
	struct cursor symbols = reader->symbols;

	if (!reader->left)
		return false;
	reader->left--;
	*ret = (struct dynamic_relocation){.place = cursor_u64(&reader->entries)};
	const uint64_t info = cursor_u64(&reader->entries);
	ret->type = ELF64_R_TYPE(info);
	ret->addend = cursor_u64(&reader->entries);
	if (ELF64_R_SYM(info)) {
		cursor_seek(&symbols, ELF64_R_SYM(info) * sizeof(Elf64_Sym));
		ret->symbol.st_name = cursor_u32(&symbols);
		ret->symbol.st_info = cursor_u8(&symbols);
		ret->symbol.st_other = cursor_u8(&symbols);
		ret->symbol.st_shndx = cursor_u16(&symbols);
		ret->symbol.st_value = cursor_u64(&symbols);
		ret->symbol.st_size = cursor_u64(&symbols);
	}
	return !reader->entries.bad && !symbols.bad;
}
