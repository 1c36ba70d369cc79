#include "lib/bolt/program.h"

#include "lib/arch/arch.h"
#include "lib/bolt/bolted.h"

/* A GOT slot, and the name of what the dynamic linker puts in it. */
struct got_slot {
	uint64_t address;
	const char *name;
};

static void
add_named_functions(struct program *program)
{
	AUTO(symbol_list_deinit) struct symbol_list list;
	uint64_t covered = 0;

	symbol_list_init(&list, &program->symbols, symbol_is_function);
	vec_for_each (item, &list) {
		const struct symbol *const symbol = *item;

		if (program->functions.count &&
		    vec_last(&program->functions).address == symbol->address) {
			struct function *const alias = &vec_last(&program->functions);
			if (symbol->size > alias->size)
				alias->size = symbol->size;
		} else if (symbol->address >= covered && *symbol->name &&
			   image_bytes_at(&program->image, symbol->address).size) {
			vec_push(&program->functions, (struct function){.address = symbol->address,
									.size = symbol->size,
									.name = symbol->name,
									.symbol = symbol});
		} else {
			continue; /* A symbol inside a function is only another entry to it. */
		}
		covered = symbol->address + vec_last(&program->functions).size;
	}
}

struct symbol
symbol_in_table(const struct image *image, const struct section *table, size_t index)
{
	Elf64_Sym raw;

	if (index >= table->bytes.size / sizeof(raw))
		return (struct symbol){"", ""};
	memcpy(&raw, table->bytes.data + index * sizeof(raw), sizeof(raw));
	return (struct symbol){image_string(image, table->header.sh_link, raw.st_name),
			       "",
			       raw.st_value,
			       raw.st_size,
			       raw.st_shndx,
			       ELF64_ST_TYPE(raw.st_info),
			       ELF64_ST_BIND(raw.st_info)};
}

struct symbol
relocation_symbol(const struct image *image, const struct section *relocations, uint64_t info)
{
	const size_t table = relocations->header.sh_link;

	return table < image->sections.count
		       ? symbol_in_table(image, &image->sections.items[table], ELF64_R_SYM(info))
		       : (struct symbol){"", ""};
}

static void
find_got_slots(const struct program *program, struct table *slots)
{
	vec_for_each (section, &program->image.sections) {
		if (section->header.sh_type != SHT_RELA || !(section->header.sh_flags & SHF_ALLOC))
			continue;
		for (size_t i = 0; i < section->bytes.size / sizeof(Elf64_Rela); i++) {
			Elf64_Rela relocation;

			memcpy(&relocation, section->bytes.data + i * sizeof(relocation),
			       sizeof(relocation));
			if (reloc_kind_of(ELF64_R_TYPE(relocation.r_info)) == RELOC_GOT_SLOT)
				table_get(slots, struct got_slot, &relocation.r_offset)->name =
					relocation_symbol(&program->image, section,
							  relocation.r_info)
						.name;
		}
	}
}

const char *
program_own_name(struct program *program, char *name)
{
	vec_push(&program->owned_names, name);
	return name;
}

static void
add_plt_stubs(struct program *program, const struct section *plt, const struct table *slots)
{
	const uint64_t stub_size = plt_stub_size(plt->bytes);

	for (uint64_t offset = 0; offset + stub_size <= plt->bytes.size; offset += stub_size) {
		const uint64_t address = plt->header.sh_addr + offset;
		const struct got_slot *slot = NULL;
		uint64_t slot_address;
		char *name;

		if (plt_stub_slot((struct bytes){plt->bytes.data + offset, stub_size}, address,
				  &slot_address))
			slot = table_find(slots, &slot_address);
		if (slot && *slot->name)
			name = xasprintf("%s@PLT", slot->name);
		else if (offset == 0)
			name = xasprintf("__BOLT_PSEUDO_%s", plt->name);
		else
			continue;
		vec_push(&program->functions,
			 (struct function){.address = address,
					   .name = program_own_name(program, name)});
	}
}

static int
compare_functions(const void *left, const void *right)
{
	const struct function *const a = left, *const b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(!a->symbol, !b->symbol);
}

static void
add_stubs(struct program *program)
{
	static const char *const sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
	AUTO(table_deinit) struct table slots = {0};

	find_got_slots(program, &slots);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const struct section *const plt =
			image_section_by_name(&program->image, sections[i]);
		if (plt)
			add_plt_stubs(program, plt, &slots);
	}
	vec_sort(&program->functions, compare_functions);
}

/* Bounds each function by the next one and by its section, and drops those left with no room. */
static void
set_extents(struct program *program)
{
	struct function *const functions = program->functions.items;
	const size_t count = program->functions.count;
	const struct section *section = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct function function = functions[i];

		if (!section ||
		    function.address - section->header.sh_addr >= section->header.sh_size)
			section = image_section_containing(&program->image, function.address);
		if (!section || !(section->header.sh_flags & SHF_EXECINSTR))
			continue;
		function.extent = section->header.sh_addr + section->bytes.size - function.address;
		if (i + 1 < count && functions[i + 1].address - function.address < function.extent)
			function.extent = functions[i + 1].address - function.address;
		if (!function.size || function.size > function.extent)
			function.size = function.extent;
		if (function.size && function.size <= section->bytes.size)
			functions[kept++] = function;
	}
	program->functions.count = kept;
}

bool
program_init(struct program *program, struct image *image)
{
	*program = (struct program){.image = *image};
	*image = (struct image){0};
	if (image_is_bolted(&program->image))
		return fail("%s: already BOLTed; name the original that llvm-bolt started from",
			    program->image.path);
	if (image_is_debug_file(&program->image))
		return fail(
			"%s: a debug file, which holds no code; name the program itself, or the "
			"output of elfrecover --debug-file",
			program->image.path);
	if (!symbols_init(&program->symbols, &program->image))
		return false;
	add_named_functions(program);
	if (!program->functions.count)
		return fail("%s: stripped of its function symbols; use the unstripped file",
			    program->image.path);
	add_stubs(program);
	set_extents(program);
	return true;
}

bool
program_open(struct program *program, const char *path)
{
	AUTO(image_deinit) struct image image = {0};

	*program = (struct program){0};
	return image_open(&image, path) && program_init(program, &image);
}

void
program_deinit(struct program *program)
{
	vec_for_each (name, &program->owned_names)
		free(*name);
	vec_deinit(&program->owned_names);
	vec_deinit(&program->functions);
	table_deinit(&program->spellings);
	symbols_deinit(&program->symbols);
	image_deinit(&program->image);
	*program = (struct program){0};
}

static const struct function *
function_below(const struct program *program, uint64_t address)
{
	const size_t count =
		count_up_to(program->functions.items, program->functions.count, address, address);

	return count ? &program->functions.items[count - 1] : NULL;
}

const struct function *
function_by_address(const struct program *program, uint64_t address)
{
	const struct function *const function = function_below(program, address);

	return function && function->address == address ? function : NULL;
}

const struct function *
function_containing(const struct program *program, uint64_t address)
{
	const struct function *const function = function_below(program, address);

	return function && address - function->address < function->extent ? function : NULL;
}

bool
function_is_fragment(const struct function *function)
{
	const char *const suffix = strstr(function->name, ".cold");

	return suffix && (suffix[strlen(".cold")] == '\0' || suffix[strlen(".cold")] == '.');
}

uint64_t
slot_of_stub(const struct program *program, uint64_t address)
{
	const struct function *const stub = function_by_address(program, address);
	uint64_t slot;

	return stub && !stub->symbol &&
			       plt_stub_slot(image_bytes_at(&program->image, address), address,
					     &slot)
		       ? slot
		       : 0;
}
