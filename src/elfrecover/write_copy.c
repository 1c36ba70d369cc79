#include "elfrecover/write_copy.h"

#include <sys/param.h>

#include "elfrecover/symbol_table.h"

static const size_t COPIED_AT_ONCE = 4 << 20;
#define ALIGNMENT sizeof(uint64_t)

struct new_section {
	struct buffer contents;
	size_t index;
};

struct writer {
	const struct image *image;
	VEC(Elf64_Shdr) headers;
	VEC(struct new_section) sections;
	struct buffer names;
};

/* Takes the place of a section of that name that is not loaded, or comes last. */
static uint32_t
add_section(struct writer *writer, const char *name, Elf64_Shdr header, struct buffer *contents)
{
	const struct section *const old = header.sh_type == SHT_SYMTAB
						  ? image_section_by_type(writer->image, SHT_SYMTAB)
						  : image_section_by_name(writer->image, name);
	size_t index = writer->headers.count;

	header.sh_name = (uint32_t)writer->names.size;
	buffer_put_string(&writer->names, name);
	if (old && old != writer->image->sections.items && !(old->header.sh_flags & SHF_ALLOC)) {
		index = (size_t)(old - writer->image->sections.items);
		writer->headers.items[index] = header;
	} else {
		vec_push(&writer->headers, header);
	}
	vec_push(&writer->sections, (struct new_section){*contents, index});
	*contents = (struct buffer){0};
	return (uint32_t)index;
}

static void
put_relocation(const struct image *image, const struct symbol_table *symbols,
	       const struct recovered_relocation *relocation, struct buffer *out)
{
	static const uint32_t types[] = {
		[RELOCATION_WORD] = R_X86_64_64,
		[RELOCATION_IMMEDIATE] = R_X86_64_32,
		[RELOCATION_DISPLACEMENT] = R_X86_64_32S,
		[RELOCATION_TABLE_ENTRY] = R_X86_64_PC32,
	};
	const struct section *const target =
		image_section_containing(image, relocation->target)
			?: image_section_containing(image, relocation->target - 1);

	if (!target)
		return;

	const bool is_entry = relocation->form == RELOCATION_TABLE_ENTRY;
	const Elf64_Rela raw = {
		relocation->place,
		ELF64_R_INFO(symbols->section_symbols[target - image->sections.items],
			     types[relocation->form]),
		(int64_t)(relocation->target - target->header.sh_addr +
			  (is_entry ? relocation->offset_in_table : 0)),
	};
	buffer_put(out, &raw, sizeof(raw));
}

static int
compare_relocations(const void *left, const void *right)
{
	const struct recovered_relocation *const a = left, *const b = right;

	return COMPARE(a->place, b->place)
		       ?: COMPARE(a->target, b->target) ?: COMPARE(a->form, b->form);
}

/* llvm-bolt decodes relative operands itself, but moves functions only if .rela.text exists. */
static void
add_relocations(struct writer *writer, struct analysis *analysis,
		const struct symbol_table *symbols, uint32_t symbols_index)
{
	const struct image *const image = writer->image;
	AUTO_FREE struct buffer *lists = xcalloc(image->sections.count, sizeof(*lists));

	vec_sort(&analysis->relocations, compare_relocations);
	vec_for_each (relocation, &analysis->relocations) {
		const struct section *const section =
			image_section_containing(image, relocation->place);

		if (section)
			put_relocation(image, symbols, relocation,
				       &lists[section - image->sections.items]);
	}
	for (size_t i = 0; i < image->sections.count; i++) {
		if (!lists[i].size && strcmp(image->sections.items[i].name, ".text") != 0)
			continue;

		AUTO_FREE char *name = xasprintf(".rela%s", image->sections.items[i].name);
		add_section(writer, name,
			    (Elf64_Shdr){.sh_type = SHT_RELA,
					 .sh_flags = SHF_INFO_LINK,
					 .sh_link = symbols_index,
					 .sh_info = (uint32_t)i,
					 .sh_addralign = ALIGNMENT,
					 .sh_entsize = sizeof(Elf64_Rela)},
			    &lists[i]);
	}
}

/* Returns the index of the section names. */
static uint32_t
add_sections(struct writer *writer, struct analysis *analysis)
{
	const Elf64_Shdr strings = {.sh_type = SHT_STRTAB, .sh_addralign = 1};
	AUTO(symbol_table_deinit) struct symbol_table symbols;
	struct buffer note = {0};

	symbol_table_init(&symbols, analysis);

	const Elf64_Shdr table = {
		.sh_type = SHT_SYMTAB,
		.sh_link = add_section(writer, ".strtab", strings, &symbols.strings),
		.sh_info = symbols.local_count,
		.sh_addralign = ALIGNMENT,
		.sh_entsize = sizeof(Elf64_Sym),
	};
	add_relocations(writer, analysis, &symbols,
			add_section(writer, ".symtab", table, &symbols.symbols));
	recovery_note_write(&analysis->note, &note);
	add_section(writer, RECOVERY_SECTION, (Elf64_Shdr){.sh_type = SHT_NOTE, .sh_addralign = 4},
		    &note);
	return add_section(writer, ".shstrtab", strings, &writer->names);
}

static void
write_padded(const void *data, size_t size, uint64_t *offset, FILE *out)
{
	static const uint8_t zeros[ALIGNMENT];

	if (size)
		fwrite(data, 1, size, out);
	*offset += size;
	fwrite(zeros, 1, -*offset % ALIGNMENT, out);
	*offset += -*offset % ALIGNMENT;
}

void
write_copy(struct analysis *analysis, FILE *out)
{
	const struct image *const image = analysis->image;
	struct writer writer = {image};
	Elf64_Ehdr header = image->header;
	uint64_t offset = 0;

	buffer_put_string(&writer.names, "");
	vec_for_each (section, &image->sections) {
		vec_push(&writer.headers, section->header);
		vec_last(&writer.headers).sh_name =
			*section->name ? (uint32_t)writer.names.size : 0;
		buffer_put_string(&writer.names, section->name);
		/* What is left of the linker's relocations refers to the old symbol table. */
		if (section->header.sh_type == SHT_RELA && !(section->header.sh_flags & SHF_ALLOC))
			vec_last(&writer.headers).sh_size = 0;
	}
	header.e_shstrndx = (uint16_t)add_sections(&writer, analysis);
	header.e_shnum = (uint16_t)writer.headers.count;
	header.e_shentsize = sizeof(Elf64_Shdr);
	header.e_shoff = roundup(image->file.size, ALIGNMENT);
	vec_for_each (section, &writer.sections) {
		writer.headers.items[section->index].sh_offset = header.e_shoff;
		writer.headers.items[section->index].sh_size = section->contents.size;
		header.e_shoff += roundup(section->contents.size, ALIGNMENT);
	}

	write_padded(&header, sizeof(header), &offset, out);
	while (offset < image->file.size) {
		image_release_pages(image);
		write_padded(image->file.data + offset,
			     MIN(image->file.size - offset, COPIED_AT_ONCE), &offset, out);
	}
	vec_for_each (section, &writer.sections) {
		write_padded(section->contents.data, section->contents.size, &offset, out);
		buffer_deinit(&section->contents);
	}
	write_padded(writer.headers.items, writer.headers.count * sizeof(Elf64_Shdr), &offset, out);
	vec_deinit(&writer.headers);
	vec_deinit(&writer.sections);
}
