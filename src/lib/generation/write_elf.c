#include "lib/generation/write_elf.h"

#include <sys/param.h>

#include <inttypes.h>

#include "lib/bolt/generation_note.h"
#include "lib/elf/build.h"
#include "lib/elf/note.h"
#include "lib/generation/generation_file.h"
#include "lib/generation/relocate.h"

enum { SEGMENT_COUNT = 7, MOST_SECTIONS = 1000 };

struct writer {
	const struct generation *generation;
	const struct relocation *relocation;
	const struct placement *placement;
	struct buffer *out;
	VEC(Elf64_Shdr) sections;
	struct buffer section_names;
	/* Section indexes. */
	uint32_t build_id, dynamic_strings, dynamic_symbols, hash, first_of_bolt, eh_frame_header,
		function_map, dynamic;
};

static uint64_t
final_address(const struct writer *writer, uint64_t bolted_address)
{
	return writer->placement->address + generation_offset(writer->generation, bolted_address);
}

/* Takes the offset and the size from the header, and returns the section's index. */
static uint32_t
describe_section(struct writer *writer, const char *name, Elf64_Shdr header)
{
	header.sh_name = (uint32_t)writer->section_names.size;
	buffer_put_string(&writer->section_names, name);
	if (header.sh_flags & SHF_ALLOC)
		header.sh_addr = writer->placement->address + header.sh_offset;
	vec_push(&writer->sections, header);
	return (uint32_t)writer->sections.count - 1;
}

static uint32_t
append_section(struct writer *writer, const char *name, Elf64_Shdr header, struct bytes contents)
{
	header.sh_addralign = header.sh_type == SHT_NOTE ? 4 : 8;
	buffer_align(writer->out, header.sh_addralign);
	header.sh_offset = writer->out->size;
	header.sh_size = contents.size;
	buffer_put(writer->out, contents.data, contents.size);
	return describe_section(writer, name, header);
}

static uint32_t
describe_block_part(struct writer *writer, const char *name, uint64_t flags,
		    struct address_range part)
{
	const Elf64_Shdr header = {
		.sh_type = SHT_PROGBITS,
		.sh_flags = SHF_ALLOC | flags,
		.sh_offset = generation_offset(writer->generation, part.start),
		.sh_size = part.end - part.start,
		.sh_addralign = 1,
	};

	return describe_section(writer, name, header);
}

/* Room for the headers, the build-id, and the empty symbol table that a shared object needs. */
static void
write_first_page(struct writer *writer)
{
	static const uint8_t zeros[sizeof(Elf64_Sym)];
	static const uint32_t one_empty_bucket[] = {1, 1, 0, 0};
	AUTO(buffer_deinit) struct buffer note = {0};

	buffer_extend(writer->out, sizeof(Elf64_Ehdr) + SEGMENT_COUNT * sizeof(Elf64_Phdr));
	describe_section(writer, "", (Elf64_Shdr){0});
	buffer_put_note(&note, "GNU", NT_GNU_BUILD_ID, (struct bytes){zeros, GENERATION_ID_BYTES});
	writer->build_id = append_section(writer, ".note.gnu.build-id",
					  (Elf64_Shdr){.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC},
					  buffer_bytes(&note));
	writer->dynamic_strings = append_section(
		writer, ".dynstr", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_flags = SHF_ALLOC},
		(struct bytes){zeros, 1});

	const Elf64_Shdr symbols = {.sh_type = SHT_DYNSYM,
				    .sh_flags = SHF_ALLOC,
				    .sh_link = writer->dynamic_strings,
				    .sh_info = 1,
				    .sh_entsize = sizeof(Elf64_Sym)};
	writer->dynamic_symbols =
		append_section(writer, ".dynsym", symbols, (struct bytes){zeros, sizeof(zeros)});

	const Elf64_Shdr hash = {.sh_type = SHT_HASH,
				 .sh_flags = SHF_ALLOC,
				 .sh_link = writer->dynamic_symbols,
				 .sh_entsize = sizeof(uint32_t)};
	writer->hash = append_section(
		writer, ".hash", hash,
		(struct bytes){(const uint8_t *)one_empty_bucket, sizeof(one_empty_bucket)});
	buffer_align(writer->out, PAGE_BYTES);
}

static void
write_block(struct writer *writer)
{
	const struct relocation *relocation = writer->relocation;
	const uint64_t shift = final_address(writer, 0) - writer->placement->executable_bias;

	buffer_put(writer->out, relocation->block.data, relocation->block.size);
	relocation_apply(relocation, (int64_t)shift, writer->out->data + PAGE_BYTES);
	writer->first_of_bolt = (uint32_t)writer->sections.count;
	vec_for_each (section, &relocation->sections) {
		const Elf64_Shdr *header = &(*section)->header;

		describe_block_part(
			writer, (*section)->name, header->sh_flags & SHF_EXECINSTR,
			(struct address_range){header->sh_addr, header->sh_addr + header->sh_size});
	}
	if (relocation->copied_tables.end > relocation->copied_tables.start)
		describe_block_part(writer, ".rodata.copied", 0, relocation->copied_tables);
	describe_block_part(writer, ".eh_frame", 0, relocation->eh_frame);
	writer->eh_frame_header =
		describe_block_part(writer, ".eh_frame_hdr", 0, relocation->eh_frame_header);
}

static void
put_function_map(const struct generation *generation, const struct placement *placement,
		 struct buffer *out)
{
	const struct layout *bolted = &generation->bolted;
	const uint64_t shift = placement->address + generation_offset(generation, 0);
	const struct image *original = &bolted->program->image;
	const struct build_id_text identity = build_identity(original);
	const struct bytes hash = {(const uint8_t *)identity.text, strlen(identity.text)};
	AUTO(generation_note_deinit)
	struct generation_note note = {
		.original_build_id = original->build_id.size ? original->build_id : hash,
		.original_path = original->path,
		.bat_shift = shift,
		.executable_bias = placement->executable_bias,
	};

	vec_for_each (fragment, &bolted->fragments)
		if (relocation_keeps(generation->relocation, fragment))
			vec_push(&note.fragments, (struct generation_fragment){
							  fragment->address + shift, fragment->size,
							  fragment->function->address});
	generation_note_write(&note, out);
}

/* It is loaded, since dladdr() names the new code by it. */
static void
write_function_map(struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer note = {0};

	put_function_map(writer->generation, writer->placement, &note);
	writer->function_map = append_section(
		writer, GENERATION_SECTION,
		(Elf64_Shdr){.sh_type = SHT_NOTE, .sh_flags = SHF_ALLOC}, buffer_bytes(&note));
	buffer_align(writer->out, writer->placement->huge ? HUGE_PAGE_BYTES : PAGE_BYTES);
}

uint64_t
generation_mapped_size(const struct generation *generation, bool huge)
{
	const uint64_t unit = huge ? HUGE_PAGE_BYTES : PAGE_BYTES;
	AUTO(buffer_deinit) struct buffer note = {0};

	put_function_map(generation, &(struct placement){0}, &note);
	const uint64_t used = PAGE_BYTES +
			      roundup(generation->relocation->block.size, sizeof(uint32_t)) +
			      note.size;
	return roundup(used, unit) + PAGE_BYTES;
}

/* Called writable for a program that gives dlopen() the file: glibc before 2.35 writes here. */
static void
write_last_page(struct writer *writer)
{
	const Elf64_Shdr *sections = writer->sections.items;
	const Elf64_Dyn entries[] = {
		{DT_HASH, {sections[writer->hash].sh_addr}},
		{DT_STRTAB, {sections[writer->dynamic_strings].sh_addr}},
		{DT_STRSZ, {sections[writer->dynamic_strings].sh_size}},
		{DT_SYMTAB, {sections[writer->dynamic_symbols].sh_addr}},
		{DT_SYMENT, {sizeof(Elf64_Sym)}},
		{DT_NULL, {0}},
	};
	const Elf64_Shdr header = {.sh_type = SHT_DYNAMIC,
				   .sh_flags = SHF_ALLOC | SHF_WRITE,
				   .sh_link = writer->dynamic_strings,
				   .sh_entsize = sizeof(Elf64_Dyn)};

	writer->dynamic = append_section(writer, ".dynamic", header,
					 (struct bytes){(const uint8_t *)entries, sizeof(entries)});
	buffer_align(writer->out, PAGE_BYTES);
}

static void
put_symbol(const struct writer *writer, const struct symbol *symbol, struct buffer *table,
	   struct buffer *names)
{
	const struct relocation *relocation = writer->relocation;

	if (!symbol_is_function(symbol) ||
	    !relocation_keeps(relocation, fragment_containing(relocation->layout, symbol->address)))
		return;
	for (size_t i = 0; i < relocation->sections.count; i++) {
		const Elf64_Shdr *section = &relocation->sections.items[i]->header;
		const Elf64_Sym entry = {
			.st_name = (uint32_t)names->size,
			.st_info = (uint8_t)ELF64_ST_INFO(symbol->binding, STT_FUNC),
			.st_shndx = (uint16_t)(writer->first_of_bolt + i),
			.st_value = final_address(writer, symbol->address),
			.st_size = symbol->size,
		};

		if (symbol->address - section->sh_addr < section->sh_size) {
			buffer_put(table, &entry, sizeof(entry));
			buffer_put_string(names, symbol->name);
		}
	}
}

static bool
write_symbols(struct writer *writer)
{
	AUTO(symbols_deinit) struct symbols symbols = {0};
	AUTO(buffer_deinit) struct buffer table = {0};
	AUTO(buffer_deinit) struct buffer names = {0};
	Elf64_Shdr header = {.sh_type = SHT_SYMTAB, .sh_entsize = sizeof(Elf64_Sym)};

	if (!symbols_init(&symbols, &writer->generation->bolted.image))
		return false;
	buffer_extend(&table, sizeof(Elf64_Sym));
	buffer_put_string(&names, "");
	for (size_t i = 0; i < symbols.count; i++)
		if (symbols.items[i].binding == STB_LOCAL)
			put_symbol(writer, &symbols.items[i], &table, &names);
	header.sh_info = (uint32_t)(table.size / sizeof(Elf64_Sym));
	for (size_t i = 0; i < symbols.count; i++)
		if (symbols.items[i].binding != STB_LOCAL)
			put_symbol(writer, &symbols.items[i], &table, &names);
	header.sh_link = append_section(writer, ".strtab", (Elf64_Shdr){.sh_type = SHT_STRTAB},
					buffer_bytes(&names));
	append_section(writer, ".symtab", header, buffer_bytes(&table));
	return true;
}

static void
write_notes(struct writer *writer)
{
	const Elf64_Shdr header = {.sh_type = SHT_NOTE};
	const struct layout *bolted = &writer->generation->bolted;
	AUTO(buffer_deinit) struct buffer contents = {0};

	append_section(writer, BAT_SECTION, header,
		       image_section_by_name(&bolted->image, BAT_SECTION)->bytes);
	source_note_write(
		generation_source(&bolted->image, &bolted->program->image, writer->placement->huge),
		&contents);
	append_section(writer, SOURCE_SECTION, header, buffer_bytes(&contents));
	contents.size = 0;
	patch_table_write(&writer->generation->patches, &contents);
	append_section(writer, PATCH_TABLE_SECTION, header, buffer_bytes(&contents));
}

static Elf64_Phdr
segment_over(const Elf64_Shdr *part, uint32_t type, uint32_t flags, uint64_t alignment)
{
	return (Elf64_Phdr){type,          flags,         part->sh_offset, part->sh_addr,
			    part->sh_addr, part->sh_size, part->sh_size,   alignment};
}

static void
write_program_headers(const struct writer *writer)
{
	const Elf64_Shdr *sections = writer->sections.items;
	const Elf64_Shdr *dynamic = &sections[writer->dynamic];
	const Elf64_Shdr code = {.sh_addr = writer->placement->address,
				 .sh_size = dynamic->sh_offset};
	const Elf64_Phdr segments[SEGMENT_COUNT] = {
		segment_over(&code, PT_LOAD, PF_R | PF_X, PAGE_BYTES),
		segment_over(dynamic, PT_LOAD, PF_R | PF_W, PAGE_BYTES),
		segment_over(dynamic, PT_DYNAMIC, PF_R | PF_W, 8),
		segment_over(&sections[writer->build_id], PT_NOTE, PF_R, 4),
		segment_over(&sections[writer->function_map], PT_NOTE, PF_R, 4),
		segment_over(&sections[writer->eh_frame_header], PT_GNU_EH_FRAME, PF_R, 4),
		/* Without this, dlopen() would make every stack executable. */
		{.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W, .p_align = 16},
	};

	memcpy(writer->out->data + sizeof(Elf64_Ehdr), segments, sizeof(segments));
}

static void
write_headers(struct writer *writer)
{
	struct buffer *out = writer->out;
	const uint32_t names = describe_section(
		writer, ".shstrtab", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = out->size});

	writer->sections.items[names].sh_size = writer->section_names.size;
	buffer_put(out, writer->section_names.data, writer->section_names.size);
	buffer_align(out, 8);

	const Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_DYN,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_shoff = out->size,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = SEGMENT_COUNT,
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (uint16_t)writer->sections.count,
		.e_shstrndx = (uint16_t)names,
	};
	buffer_put(out, writer->sections.items, writer->sections.count * sizeof(Elf64_Shdr));
	memcpy(out->data, &header, sizeof(header));
	write_program_headers(writer);
}

static bool
check_placement(const struct generation *generation, const struct placement *placement)
{
	uint64_t lowest, highest;

	generation_reach(generation, placement->executable_bias, &lowest, &highest);
	if (placement->address % (placement->huge ? HUGE_PAGE_BYTES : PAGE_BYTES))
		return fail("%#" PRIx64 " is not on a page boundary", placement->address);
	if (!placement->address || placement->address < lowest || placement->address > highest)
		return fail("%#" PRIx64 " is out of the executable's reach", placement->address);
	return generation->relocation->sections.count <= MOST_SECTIONS ||
	       fail("%s: more than %d new sections", generation->bolted.image.path, MOST_SECTIONS);
}

static void
writer_deinit(struct writer *writer)
{
	vec_deinit(&writer->sections);
	buffer_deinit(&writer->section_names);
}

bool
generation_build(const struct generation *generation, const struct placement *placement,
		 struct buffer *out)
{
	AUTO(writer_deinit) struct writer writer = {0};

	writer.generation = generation;
	writer.relocation = generation->relocation;
	writer.placement = placement;
	writer.out = out;
	if (!check_placement(generation, placement))
		return false;
	write_first_page(&writer);
	write_block(&writer);
	write_function_map(&writer);
	write_last_page(&writer);
	if (!write_symbols(&writer))
		return false;
	write_notes(&writer);
	write_headers(&writer);
	const Elf64_Shdr *const note = &writer.sections.items[writer.build_id];
	generation_file_seal(out, note->sh_offset + note->sh_size - GENERATION_ID_BYTES);
	return true;
}
