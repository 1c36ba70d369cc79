#include "elfrecover/names.h"

#include <zlib.h>

#include "lib/elf/build.h"

struct known_name {
	struct text_key name;
	uint64_t address;
};

static bool
lies_in(const struct image *image, const struct symbol *symbol)
{
	if (symbol->section >= image->sections.count)
		return false;

	const Elf64_Shdr *const section = &image->sections.items[symbol->section].header;
	if (symbol->type == STT_TLS)
		return section->sh_flags & SHF_TLS;
	return (section->sh_flags & SHF_ALLOC) &&
	       symbol->address - section->sh_addr <= section->sh_size;
}

/* A debug file may number its sections otherwise. */
static bool
place_symbol(const struct image *image, struct symbol *symbol)
{
	if (symbol->section == SHN_UNDEF || symbol->type == STT_SECTION)
		return false;
	if (symbol->section == SHN_ABS || lies_in(image, symbol))
		return true;

	const struct section *const section = image_section_containing(image, symbol->address);
	if (!section || symbol->type == STT_TLS)
		return false;
	symbol->section = (uint16_t)(section - image->sections.items);
	return true;
}

static void
add_symbol(struct names *names, const struct image *image, struct symbol symbol)
{
	const struct known_name key = {text_key_of(symbol.name, strlen(symbol.name)),
				       symbol.address};
	struct symbols *const symbols = &names->symbols;

	if (!place_symbol(image, &symbol))
		return;
	if (symbol.type != STT_FILE) {
		if (!*symbol.name || table_find(&names->known, &key))
			return;
		table_add(&names->known, struct known_name, &key);
	}
	if (symbols->count == names->capacity)
		symbols->items = vec_grow(symbols->items, &names->capacity, symbols->count + 1,
					  sizeof(symbol));
	symbols->items[symbols->count++] = symbol;
}

static void
add_symbols(struct names *names, const struct image *image, struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++)
		add_symbol(names, image, symbols->items[i]);
	symbols_deinit(symbols);
}

/* Without a build-id, a link ends in the checksum of the file that it names. */
static bool
is_debug_file_of(const struct image *debug, const struct image *image)
{
	const struct section *const link = image_section_by_name(image, ".gnu_debuglink");

	if (image->build_id.size || debug->build_id.size)
		return bytes_equal(image->build_id, debug->build_id);
	if (!image_is_debug_file(debug))
		return images_have_same_segments(debug, image);
	if (!link)
		return false;

	struct cursor checksum = cursor_over(link->bytes);
	cursor_seek(&checksum, link->bytes.size - sizeof(uint32_t));
	return cursor_u32(&checksum) == crc32_z(0, debug->file.data, debug->file.size);
}

static bool
read_debug_file(struct names *names, const struct image *image, const char *path)
{
	struct image *const debug = &names->debug_image;
	struct symbols symbols;

	if (!image_open(debug, path))
		return false;
	if (!is_debug_file_of(debug, image))
		return fail("%s (build-id %s) is not known to belong to %s (build-id %s); name the "
			    "debug file of this build, or leave --debug-file out",
			    path, build_id_text(debug->build_id).text, image->path,
			    build_id_text(image->build_id).text);
	if (!symbols_init(&symbols, debug))
		return fail("%s has no symbols; name another file, or leave --debug-file out",
			    path);
	add_symbols(names, image, &symbols);
	names->source = xstrdup(path);
	return true;
}

/* A file that was downloaded comes back with no name. */
static int
find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
		const char *path, const char *link, GElf_Word checksum, char **ret_path)
{
	const int fd = dwfl_standard_find_debuginfo(module, data, name, base, path, link, checksum,
						    ret_path);

	if (fd >= 0 && !*ret_path)
		*ret_path = xstrdup("a debuginfod server");
	return fd;
}

/* libdwfl tries the build-id tree, .gnu_debuglink, debuginfod and .gnu_debugdata, and checks each.
 */
static void
search_debug_files(struct names *names, const struct image *image, const char *debug_dir)
{
	AUTO_FREE char *root = realpath(debug_dir, NULL);
	const char *path = NULL;

	names->search_path = root ? xasprintf(":.debug:%s", root) : xstrdup(":.debug");
	names->callbacks = (Dwfl_Callbacks){.find_debuginfo = find_debug_file,
					    .debuginfo_path = &names->search_path};
	names->session = dwfl_begin(&names->callbacks);

	Dwfl_Module *const module = dwfl_report_elf(names->session, "", image->path, -1, 0, true);
	const int count = dwfl_module_getsymtab(module);

	for (int i = 0; i < count; i++) {
		GElf_Sym raw;
		GElf_Addr address;
		const char *const name =
			dwfl_module_getsym_info(module, i, &raw, &address, NULL, NULL, NULL);

		if (name)
			add_symbol(names, image,
				   (struct symbol){name, "", raw.st_value, raw.st_size,
						   raw.st_shndx, GELF_ST_TYPE(raw.st_info),
						   GELF_ST_BIND(raw.st_info)});
	}
	dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, &path);
	if (path)
		names->source = xstrdup(path);
	else if (count > 0 && image_section_by_name(image, ".gnu_debugdata"))
		names->source = xstrdup(".gnu_debugdata");
}

bool
names_find(struct names *names, const struct image *image, const struct name_options *options)
{
	struct symbols symbols;

	*names = (struct names){0};
	if (options->debug_file) {
		if (!read_debug_file(names, image, options->debug_file))
			return false;
	} else if (symbols_init(&symbols, image)) {
		add_symbols(names, image, &symbols);
		names->source = xstrdup("its symbol table");
	} else {
		search_debug_files(names, image, options->debug_dir);
	}
	if (!names->source)
		names->source = xstrdup("its exports alone");
	symbols_init_dynamic(&symbols, image);
	add_symbols(names, image, &symbols);
	table_deinit(&names->known);
	return true;
}

void
names_deinit(struct names *names)
{
	symbols_deinit(&names->symbols);
	table_deinit(&names->known);
	image_deinit(&names->debug_image);
	dwfl_end(names->session);
	free(names->search_path);
	free(names->source);
}
