#include "lib/elf/symbols.h"

static void
read_table(struct symbols *symbols, const struct image *image, const struct section *table)
{
	const char *file = "";

	symbols->count = table->bytes.size / sizeof(Elf64_Sym);
	symbols->items = xcalloc(symbols->count, sizeof(*symbols->items));
	for (size_t i = 0; i < symbols->count; i++) {
		struct symbol *const symbol = &symbols->items[i];
		Elf64_Sym raw;

		memcpy(&raw, table->bytes.data + i * sizeof(raw), sizeof(raw));
		*symbol = (struct symbol){
			.name = image_string(image, table->header.sh_link, raw.st_name),
			.address = raw.st_value,
			.size = raw.st_size,
			.section = raw.st_shndx,
			.type = ELF64_ST_TYPE(raw.st_info),
			.binding = ELF64_ST_BIND(raw.st_info),
		};
		/* BOLT passes over the name that LLVM gives to every LTO object. */
		if (symbol->type == STT_FILE && strcmp(symbol->name, "ld-temp.o") != 0)
			file = symbol->name;
		symbol->file = symbol->binding == STB_LOCAL ? file : "";
	}
}

bool
symbols_init(struct symbols *symbols, const struct image *image)
{
	const struct section *const table = image_section_by_type(image, SHT_SYMTAB);

	*symbols = (struct symbols){0};
	if (!table)
		return fail("%s: stripped of its symbol table; use the unstripped file, or a copy "
			    "from elfrecover",
			    image->path);
	read_table(symbols, image, table);
	return true;
}

void
symbols_init_dynamic(struct symbols *symbols, const struct image *image)
{
	const struct section *const table = image_section_by_type(image, SHT_DYNSYM);

	*symbols = (struct symbols){0};
	if (table)
		read_table(symbols, image, table);
}

void
symbols_deinit(struct symbols *symbols)
{
	free(symbols->items);
	*symbols = (struct symbols){0};
}

const struct symbol *
symbol_by_name(const struct symbols *symbols, const char *name)
{
	for (size_t i = 0; i < symbols->count; i++) {
		const struct symbol *const symbol = &symbols->items[i];

		if (symbol->section != SHN_UNDEF && symbol->type != STT_FILE &&
		    strcmp(symbol->name, name) == 0)
			return symbol;
	}
	return NULL;
}

static int
compare_symbols(const void *left, const void *right)
{
	const struct symbol *const a = *(const struct symbol *const *)left;
	const struct symbol *const b = *(const struct symbol *const *)right;

	return COMPARE(a->address, b->address)
		       ?: COMPARE(symbol_is_function(b), symbol_is_function(a)) ?: COMPARE(a, b);
}

void
symbol_list_init(struct symbol_list *list, const struct symbols *symbols,
		 bool (*wanted)(const struct symbol *))
{
	*list = (struct symbol_list){.items = xcalloc(symbols->count, sizeof(*list->items))};
	for (size_t i = 0; i < symbols->count; i++)
		if (wanted(&symbols->items[i]))
			list->items[list->count++] = &symbols->items[i];
	vec_sort(list, compare_symbols);
}

void
symbol_list_deinit(struct symbol_list *list)
{
	free(list->items);
	*list = (struct symbol_list){0};
}

const struct symbol *
symbol_below(const struct symbol_list *list, uint64_t address)
{
	size_t low = 0, high = list->count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (list->items[middle]->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low > 1 && list->items[low - 2]->address == list->items[low - 1]->address)
		low--;
	return low ? list->items[low - 1] : NULL;
}
