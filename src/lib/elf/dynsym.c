#include "lib/elf/dynsym.h"

enum { VERSION_HIDDEN = 0x8000 };

struct search {
	struct cursor symbols, strings, versions;
	const char *name;
	uint64_t found;
};

static struct cursor
dynamic_table(const struct image *image, uint64_t bias, int64_t tag)
{
	uint64_t address = 0;

	if (!image_dynamic(image, tag, &address))
		return (struct cursor){.bad = true};
	return cursor_over(image_bytes_at(image, address >= bias ? address - bias : address));
}

static void
try_symbol(struct search *search, uint64_t index)
{
	struct cursor symbols = search->symbols, strings = search->strings;
	struct cursor versions = search->versions;
	Elf64_Sym symbol;

	cursor_seek(&symbols, index * sizeof(symbol));
	const struct bytes bytes = cursor_bytes(&symbols, sizeof(symbol));
	if (!bytes.data)
		return;
	memcpy(&symbol, bytes.data, sizeof(symbol));
	cursor_seek(&strings, symbol.st_name);
	cursor_seek(&versions, index * sizeof(Elf64_Versym));
	if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
	    strcmp(cursor_string(&strings), search->name) == 0 &&
	    (!search->found || !(cursor_u16(&versions) & VERSION_HIDDEN)))
		search->found = symbol.st_value;
}

static void
search_gnu_hash(struct search *search, struct cursor table)
{
	const uint64_t buckets = cursor_u32(&table), first = cursor_u32(&table);
	const uint64_t buckets_at = 4 * sizeof(uint32_t) + cursor_u32(&table) * sizeof(uint64_t);

	if (!buckets)
		return;
	cursor_seek(&table, buckets_at + elf_gnu_hash(search->name) % buckets * sizeof(uint32_t));
	uint64_t index = cursor_u32(&table);
	if (index < first || !index)
		return;
	cursor_seek(&table, buckets_at + (buckets + index - first) * sizeof(uint32_t));
	do
		try_symbol(search, index++);
	while (!(cursor_u32(&table) & 1) && !table.bad);
}

/* The old kind of table is rare, and its second word tells how many symbols there are to try. */
static void
search_all(struct search *search, struct cursor table)
{
	cursor_u32(&table);
	const uint64_t count = cursor_u32(&table);

	for (uint64_t i = 0; i < count && i < cursor_left(&search->symbols) / sizeof(Elf64_Sym);
	     i++)
		try_symbol(search, i);
}

uint64_t
dynsym_find_function(const struct image *image, uint64_t bias, const char *name)
{
	const struct cursor gnu_hash = dynamic_table(image, bias, DT_GNU_HASH);
	struct search search = {
		.symbols = dynamic_table(image, bias, DT_SYMTAB),
		.strings = dynamic_table(image, bias, DT_STRTAB),
		.versions = dynamic_table(image, bias, DT_VERSYM),
		.name = name,
	};

	if (gnu_hash.bad)
		search_all(&search, dynamic_table(image, bias, DT_HASH));
	else
		search_gnu_hash(&search, gnu_hash);
	return search.found;
}
