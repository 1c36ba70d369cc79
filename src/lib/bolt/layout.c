#include "lib/bolt/layout.h"

#include "lib/bolt/bolted.h"
#include "lib/bolt/generation_note.h"
#include "lib/elf/build.h"

/* What the symbols, or a generation's note, say of one BAT table. */
struct piece {
	uint64_t size;
	const struct function *function;
};

struct pairing {
	struct layout *layout;
	struct piece *pieces; /* parallel to the tables */
	uint32_t *hot_tables; /* parallel to the program's functions: table index + 1, or 0 */
};

/* The BOLTed file's function symbols of one name and binding, as a queue in table order. */
struct namesakes {
	struct text_key key;
	uint32_t first; /* symbol index, or 0 */
};

static const struct bat_table *
table_at(const struct layout *layout, uint64_t address)
{
	const struct bat_table *const table = bat_table_below(&layout->bat, address);

	return table && table->address == address && table->entry_count ? table : NULL;
}

static struct piece *
piece_of(const struct pairing *pairing, const struct bat_table *table)
{
	return &pairing->pieces[table - pairing->layout->bat.tables.items];
}

/* Of the functions that ICF folds into one, BOLT keeps the lowest. */
static void
pair(struct pairing *pairing, const struct function *function, const struct bat_table *table)
{
	const struct layout *const layout = pairing->layout;
	struct piece *const piece = piece_of(pairing, table);

	if (!piece->function || function < piece->function)
		piece->function = function;
	pairing->hot_tables[function - layout->program->functions.items] =
		(uint32_t)(table - layout->bat.tables.items) + 1;
}

static struct text_key
key_of(const struct symbol *symbol)
{
	struct text_key key = text_key_of(symbol->name, strlen(symbol->name));

	key.low ^= symbol->binding;
	return key;
}

/* Notes the pieces' sizes, and queues every function symbol but those of BOLT's cold parts. */
static void
queue_symbols(struct pairing *pairing, const struct symbols *bolted, struct table *queues,
	      uint32_t *next)
{
	for (size_t i = bolted->count; i-- > 1;) {
		const struct symbol *const symbol = &bolted->items[i];

		if (!symbol_is_function(symbol))
			continue;

		const struct bat_table *const table = table_at(pairing->layout, symbol->address);
		if (table && symbol->size > piece_of(pairing, table)->size)
			piece_of(pairing, table)->size = symbol->size;
		/* With -split-strategy=cdsplit such a part may be called f.cold, as GCC's are. */
		if (table && table->is_cold)
			continue;

		const struct text_key key = key_of(symbol);
		struct namesakes *const queue = table_get(queues, struct namesakes, &key);
		next[i] = queue->first;
		queue->first = (uint32_t)i;
	}
}

/*
 * BOLT overwrites a moved function's symbol but keeps the order of the table, so the k-th symbol
 * of a name in one file is the k-th in the other.
 */
static bool
pair_by_symbols(struct pairing *pairing)
{
	const struct program *const program = pairing->layout->program;
	AUTO(symbols_deinit) struct symbols bolted = {0};
	AUTO(table_deinit) struct table queues = {0};

	if (!symbols_init(&bolted, &pairing->layout->image))
		return false;

	AUTO_FREE uint32_t *next = xcalloc(bolted.count, sizeof(*next));
	queue_symbols(pairing, &bolted, &queues, next);
	for (size_t i = 0; i < program->symbols.count; i++) {
		const struct symbol *const symbol = &program->symbols.items[i];

		if (!symbol_is_function(symbol))
			continue;

		const struct text_key key = key_of(symbol);
		struct namesakes *const queue = table_find(&queues, &key);
		const struct function *const function =
			function_by_address(program, symbol->address);
		if (!queue || !queue->first) {
			if (!function)
				continue;
			return fail("%s was not made from %s: it lacks the function '%s'; name the "
				    "executable that llvm-bolt was given",
				    pairing->layout->image.path, program->image.path, symbol->name);
		}

		const struct bat_table *const table =
			table_at(pairing->layout, bolted.items[queue->first].address);
		queue->first = next[queue->first];
		if (function && table)
			pair(pairing, function, table);
	}
	return true;
}

static void
pair_by_note(struct pairing *pairing, const struct generation_note *note)
{
	vec_for_each (fragment, &note->fragments) {
		const struct bat_table *const table = table_at(pairing->layout, fragment->address);
		const struct function *const function =
			function_by_address(pairing->layout->program, fragment->original);

		if (!table || !fragment->size)
			continue;
		piece_of(pairing, table)->size = fragment->size;
		if (function && !table->is_cold)
			pair(pairing, function, table);
	}
}

/* Symbols that had no size may keep none, so the next table and the section bound each piece. */
static uint64_t
size_of(const struct pairing *pairing, const struct bat_table *table)
{
	const struct layout *const layout = pairing->layout;
	const uint64_t declared = piece_of(pairing, table)->size;
	const struct section *const section =
		image_section_containing(&layout->image, table->address);

	if (!section || !table->entry_count || (layout->is_generation && !declared))
		return 0;

	uint64_t room = section->header.sh_addr + section->header.sh_size - table->address;
	if (table < &vec_last(&layout->bat.tables) && table[1].address - table->address < room)
		room = table[1].address - table->address;
	return declared && declared < room ? declared : room;
}

static void
make_fragments(const struct pairing *pairing)
{
	struct layout *const layout = pairing->layout;
	const struct program *const program = layout->program;
	const size_t table_count = layout->bat.tables.count;
	AUTO_FREE struct fragment **by_table = xcalloc(table_count, sizeof(*by_table));

	vec_reserve(&layout->fragments, table_count);
	for (size_t i = 0; i < table_count; i++) {
		const struct bat_table *const table = &layout->bat.tables.items[i];
		const struct fragment fragment = {table->address, size_of(pairing, table), table,
						  pairing->pieces[table->parent].function, NULL};

		if (!fragment.size || !fragment.function)
			continue;
		vec_push(&layout->fragments, fragment);
		by_table[i] = &vec_last(&layout->fragments);
		if (!layout->is_generation && function_containing(program, fragment.address))
			layout->overwrites = true;
	}
	for (size_t i = table_count; i-- > 0;) {
		struct fragment *const hot = by_table[layout->bat.tables.items[i].parent];

		if (by_table[i] && hot && by_table[i] != hot) {
			by_table[i]->next = hot->next;
			hot->next = by_table[i];
		}
	}
	layout->moved = xcalloc(program->functions.count, sizeof(*layout->moved));
	for (size_t i = 0; i < program->functions.count; i++)
		if (pairing->hot_tables[i])
			layout->moved[i] = by_table[pairing->hot_tables[i] - 1];
}

static bool
same_section(const struct image *bolted, const char *new_name, const struct image *original,
	     const char *old_name, bool compare_bytes)
{
	const struct section *const a = image_section_by_name(bolted, new_name);
	const struct section *const b = image_section_by_name(original, old_name);

	if (!a || !b)
		return true;
	return a->header.sh_addr == b->header.sh_addr && a->bytes.size == b->bytes.size &&
	       (!compare_bytes || !a->bytes.size ||
		memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0);
}

/* Where no build-id vouches for the pair, what BOLT kept of the original has to. */
static bool
check_remains(const struct image *bolted, const struct image *original)
{
	return (same_section(bolted, ".bolt.org.text", original, ".text", false) &&
		same_section(bolted, ".bolt.org.eh_frame", original, ".eh_frame", true)) ||
	       fail("%s was not made from %s: their code differs; name the executable that "
		    "llvm-bolt was given",
		    bolted->path, original->path);
}

/* Release 0.1.0 recorded nothing for an original with no build-id. */
static bool
names_build(struct bytes id, const struct image *original)
{
	if (!id.size || original->build_id.size)
		return bytes_equal(id, original->build_id);

	const struct build_id_text identity = build_identity(original);
	return bytes_equal(id,
			   (struct bytes){(const uint8_t *)identity.text, strlen(identity.text)});
}

bool
layout_check_origin(const struct image *image, const struct image *original, bool ignore_build_id)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};
	const bool is_generation = image_is_generation(image);

	if (is_generation && !generation_note_read(&note, image))
		return false;

	const struct bytes id = is_generation ? note.original_build_id : image->build_id;
	if (!ignore_build_id && !(is_generation ? names_build(id, original)
						: build_id_is_bolted_from(id, original->build_id)))
		return fail("%s (build-id %s) was not made from %s (build-id %s); name the "
			    "executable that llvm-bolt was given",
			    image->path, build_id_text(id).text, original->path,
			    build_id_text(original->build_id).text);
	return (id.size && !ignore_build_id) || check_remains(image, original);
}

bool
layout_init(struct layout *layout, struct image *image, const struct program *program,
	    bool ignore_build_id)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};

	*layout = (struct layout){
		.image = *image, .program = program, .is_generation = image_is_generation(image)};
	*image = (struct image){0};
	if (!bat_read(&layout->bat, &layout->image) ||
	    !layout_check_origin(&layout->image, &program->image, ignore_build_id) ||
	    (layout->is_generation && !generation_note_read(&note, &layout->image)))
		return false;

	AUTO_FREE struct piece *pieces = xcalloc(layout->bat.tables.count, sizeof(*pieces));
	AUTO_FREE uint32_t *hot_tables = xcalloc(program->functions.count, sizeof(*hot_tables));
	struct pairing pairing = {layout, pieces, hot_tables};
	if (layout->is_generation)
		pair_by_note(&pairing, &note);
	else if (!pair_by_symbols(&pairing))
		return false;
	make_fragments(&pairing);
	image_release_pages(&layout->image);
	return true;
}

bool
layout_open(struct layout *layout, const char *path, const struct program *program)
{
	AUTO(image_deinit) struct image image = {0};

	*layout = (struct layout){0};
	return image_open(&image, path) && layout_init(layout, &image, program, false);
}

void
layout_deinit(struct layout *layout)
{
	free(layout->moved);
	vec_deinit(&layout->fragments);
	bat_deinit(&layout->bat);
	image_deinit(&layout->image);
	*layout = (struct layout){0};
}

const struct fragment *
fragment_containing(const struct layout *layout, uint64_t address)
{
	const struct fragment *const fragments = layout->fragments.items;
	const size_t count = count_up_to(fragments, layout->fragments.count, address, address);

	return count && address - fragments[count - 1].address < fragments[count - 1].size
		       ? &fragments[count - 1]
		       : NULL;
}
