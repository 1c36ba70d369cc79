/*
 * llvm-bolt gives up on a file in which two globals share a name, or a name ends in .cold and no
 * single function bears the rest of it.  So such globals become local, and such cold parts are
 * named after an alias of their parent.
 */
#include "elfrecover/symbol_table.h"

#include <inttypes.h>

#include "lib/base/table.h"

struct name_use {
	struct text_key name;
	const struct symbol *first;
	bool is_shared, has_global;
};

struct naming {
	const char *name; /* one that only this part bears, or NULL */
	uint32_t cold_parts;
	bool has_symbol;
};

struct builder {
	struct symbol_table *table;
	const struct analysis *analysis;
	struct buffer globals;
	struct table uses;
	struct naming *namings; /* parallel to the parts */
	VEC(char *) made_up;
};

static struct name_use *
use_of(struct builder *builder, const char *name, size_t length)
{
	const struct text_key key = text_key_of(name, length);

	return table_get(&builder->uses, struct name_use, &key);
}

static struct naming *
naming_of(const struct builder *builder, const struct part *part)
{
	return &builder->namings[part - builder->analysis->parts.items];
}

static void
put_symbol(struct builder *builder, struct symbol symbol)
{
	struct symbol_table *const table = builder->table;

	if (symbol.binding != STB_LOCAL) {
		struct name_use *const use = use_of(builder, symbol.name, strlen(symbol.name));

		if (use->has_global)
			symbol.binding = STB_LOCAL;
		use->has_global = true;
	}

	const Elf64_Sym raw = {
		.st_name = *symbol.name ? (uint32_t)table->strings.size : 0,
		.st_info = (uint8_t)ELF64_ST_INFO(symbol.binding, symbol.type),
		.st_shndx = symbol.section,
		.st_value = symbol.address,
		.st_size = symbol.size,
	};
	if (*symbol.name)
		buffer_put_string(&table->strings, symbol.name);
	buffer_put(symbol.binding == STB_LOCAL ? &table->symbols : &builder->globals, &raw,
		   sizeof(raw));
}

/* Takes over the name, and returns it. */
static const char *
put_made_up(struct builder *builder, char *name, uint64_t address, uint64_t size, uint8_t type,
	    uint8_t binding)
{
	const struct image *const image = builder->analysis->image;
	const struct section *const section = image_section_containing(image, address);

	vec_push(&builder->made_up, name);
	if (section)
		put_symbol(builder, (struct symbol){name, "", address, size,
						    (uint16_t)(section - image->sections.items),
						    type, binding});
	return name;
}

static void
put_sections(struct builder *builder)
{
	const struct image *const image = builder->analysis->image;
	struct symbol_table *const table = builder->table;

	put_symbol(builder, (struct symbol){.name = ""});
	for (size_t i = 0; i < image->sections.count; i++) {
		const Elf64_Shdr *const header = &image->sections.items[i].header;

		if (!(header->sh_flags & SHF_ALLOC))
			continue;
		table->section_symbols[i] = (uint32_t)(table->symbols.size / sizeof(Elf64_Sym));
		put_symbol(builder,
			   (struct symbol){"", "", header->sh_addr, 0, (uint16_t)i, STT_SECTION});
	}
}

static void
count_names(struct builder *builder)
{
	vec_for_each (symbol, builder->analysis->names) {
		struct name_use *const use = use_of(builder, symbol->name, strlen(symbol->name));

		use->is_shared = use->first;
		use->first = use->first ?: symbol;
	}
}

/* Clang also outlines cold code into functions of such names, which their parents call. */
static bool
names_its_parent(struct builder *builder, const struct symbol *symbol, const struct part *part)
{
	const struct name_use *const use =
		use_of(builder, symbol->name, parent_name_length(symbol->name));

	if (!part || !use->first || use->is_shared || !symbol_is_function(use->first) ||
	    parent_name_length(use->first->name))
		return false;
	return part == part->function ? part->is_called
				      : use->first->address == part->function->address;
}

static void
put_known(struct builder *builder, const struct symbol *symbol)
{
	const struct part *part = part_containing(builder->analysis, symbol->address);

	if (part && (part->address != symbol->address || !symbol_is_function(symbol)))
		part = NULL;
	if (parent_name_length(symbol->name) && symbol->type != STT_FILE &&
	    is_in_code(builder->analysis, symbol->address) &&
	    !names_its_parent(builder, symbol, part))
		return;
	put_symbol(builder, *symbol);
	if (!part)
		return;

	struct naming *const naming = naming_of(builder, part);
	naming->has_symbol = true;
	if (!naming->name && !use_of(builder, symbol->name, strlen(symbol->name))->is_shared &&
	    !parent_name_length(symbol->name))
		naming->name = symbol->name;
}

static void
name_function(struct builder *builder, const struct part *function)
{
	struct naming *const naming = naming_of(builder, function);

	naming->name = put_made_up(builder, xasprintf("sub_%" PRIx64, function->address),
				   function->address, function->size, STT_FUNC, STB_GLOBAL);
	naming->has_symbol = true;
}

static void
name_cold_part(struct builder *builder, const struct part *part)
{
	struct naming *const parent = naming_of(builder, part->function);

	if (!parent->name)
		name_function(builder, part->function);
	put_made_up(builder,
		    parent->cold_parts++
			    ? xasprintf("%s.cold.%" PRIu32, parent->name, parent->cold_parts)
			    : xasprintf("%s.cold", parent->name),
		    part->address, part->size, STT_FUNC, STB_LOCAL);
}

static void
put_object(struct builder *builder, const struct data_object *object)
{
	put_made_up(builder,
		    object->class_name ? xasprintf("_ZTV%s", object->class_name)
				       : xasprintf("labels_%" PRIx64, object->address),
		    object->address, object->size, STT_OBJECT, STB_LOCAL);
}

void
symbol_table_init(struct symbol_table *table, const struct analysis *analysis)
{
	struct builder builder = {
		.table = table,
		.analysis = analysis,
		.namings = xcalloc(analysis->parts.count, sizeof(*builder.namings)),
	};

	*table = (struct symbol_table){
		.section_symbols = xcalloc(analysis->image->sections.count, sizeof(uint32_t))};
	buffer_put_string(&table->strings, "");
	count_names(&builder);
	put_sections(&builder);
	vec_for_each (object, &analysis->objects)
		put_object(&builder, object);
	vec_for_each (symbol, analysis->names)
		put_known(&builder, symbol);
	vec_for_each (part, &analysis->parts) {
		if (naming_of(&builder, part)->has_symbol)
			continue;
		if (part == part->function)
			name_function(&builder, part);
		else
			name_cold_part(&builder, part);
	}
	/* They come last, since llvm-bolt knows a function by its first name. */
	vec_for_each (part, &analysis->parts)
		if (part->doubt)
			put_made_up(&builder,
				    xasprintf(RECOVERY_STAY_PREFIX "%" PRIx64, part->address),
				    part->address, part->size, STT_FUNC, STB_GLOBAL);
	table->local_count = (uint32_t)(table->symbols.size / sizeof(Elf64_Sym));
	buffer_put(&table->symbols, builder.globals.data, builder.globals.size);

	vec_for_each (name, &builder.made_up)
		free(*name);
	vec_deinit(&builder.made_up);
	buffer_deinit(&builder.globals);
	table_deinit(&builder.uses);
	free(builder.namings);
}

void
symbol_table_deinit(struct symbol_table *table)
{
	buffer_deinit(&table->symbols);
	buffer_deinit(&table->strings);
	free(table->section_symbols);
}
