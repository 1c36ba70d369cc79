/*
 * The note carries no version, and Debian's BOLT records no revision, so each encoding is tried in
 * turn: the right one ends exactly where the descriptor does, with every count and index sane.
 */
#include "lib/bolt/bat.h"

#include "lib/bolt/bolted.h"
#include "lib/bolt/generation_note.h"

enum { FIXED_TABLE_SIZE = 12, FIXED_ENTRY_SIZE = 8, FIXED_PAIR_SIZE = 16 };

static bool
add_entry(struct bat *bat, uint64_t output, uint64_t input, bool is_branch)
{
	struct bat_table *const table = &vec_last(&bat->tables);

	/* BOLT 22 may list a branch that lies in another fragment, at an offset modulo 2^32. */
	if (output > UINT32_MAX || input > INT32_MAX ||
	    (table->entry_count && output < vec_last(&bat->entries).output))
		return false;
	vec_push(&bat->entries, (struct bat_entry){(uint32_t)output, input & INT32_MAX, is_branch});
	table->entry_count++;
	return true;
}

static struct bat_table *
add_table(struct bat *bat, uint64_t address)
{
	vec_push(&bat->tables, (struct bat_table){.address = address,
						  .first_entry = (uint32_t)bat->entries.count,
						  .parent = (uint32_t)bat->tables.count});
	return &vec_last(&bat->tables);
}

static struct bat_table *
table_at(const struct bat *bat, uint64_t address)
{
	const size_t count = count_up_to(bat->tables.items, bat->tables.count, address, address);

	return count && bat->tables.items[count - 1].address == address
		       ? &bat->tables.items[count - 1]
		       : NULL;
}

static bool
parse_fixed_table(struct bat *bat, struct cursor *cursor)
{
	const uint64_t address = cursor_u64(cursor);
	const uint32_t count = cursor_u32(cursor);

	if (count > cursor_left(cursor) / FIXED_ENTRY_SIZE ||
	    (bat->tables.count && address <= vec_last(&bat->tables).address))
		return false;
	add_table(bat, address);
	for (uint32_t i = 0; i < count; i++) {
		const uint32_t output = cursor_u32(cursor);
		const uint32_t input = cursor_u32(cursor);

		if (!add_entry(bat, output, input & INT32_MAX, input >> 31))
			return false;
	}
	return true;
}

static bool
parse_fixed(struct bat *bat, struct cursor *cursor)
{
	const uint32_t tables = cursor_u32(cursor);

	bat->encoding = BAT_FIXED;
	if (tables > cursor_left(cursor) / FIXED_TABLE_SIZE)
		return false;
	for (uint32_t i = 0; i < tables; i++)
		if (!parse_fixed_table(bat, cursor))
			return false;

	const uint32_t pairs = cursor_u32(cursor);
	if (pairs > cursor_left(cursor) / FIXED_PAIR_SIZE)
		return false;
	for (uint32_t i = 0; i < pairs; i++) {
		struct bat_table *const cold = table_at(bat, cursor_u64(cursor));
		const struct bat_table *const hot = table_at(bat, cursor_u64(cursor));

		if (!cold || !hot)
			return false;
		cold->is_cold = true;
		cold->parent = (uint32_t)(hot - bat->tables.items);
	}
	vec_for_each (table, &bat->tables)
		if (bat->tables.items[table->parent].is_cold)
			return false;
	return true;
}

static bool
bit_at(struct bytes bits, uint64_t index)
{
	return index / 8 < bits.size && bits.data[index / 8] >> index % 8 & 1;
}

/* `address` is the sum that runs through the whole descriptor, wrapping modulo 2^64. */
static bool
parse_leb_entries(struct bat *bat, struct cursor *cursor, uint64_t *address, uint64_t skew)
{
	const uint64_t start = *address;
	const uint64_t count = cursor_uleb(cursor);
	const uint64_t unshifted = cursor_uleb(cursor);
	uint64_t value = 0;

	if (count > cursor_left(cursor) || unshifted > count)
		return false;

	const struct bytes branch_bits = cursor_bytes(cursor, (unshifted + 7) / 8);
	for (uint64_t i = 0; i < count && !cursor->bad; i++) {
		uint64_t hash = 0;

		*address += cursor_uleb(cursor);
		if (i < unshifted)
			value = (*address - start + skew) << 1 | bit_at(branch_bits, i);
		else
			value += (uint64_t)cursor_sleb(cursor);
		if (!(value & 1)) {
			hash = cursor_u64(cursor);
			cursor_uleb(cursor); /* the block's number */
		}
		if (!add_entry(bat, *address - start, value >> 1, value & 1))
			return false;
		vec_push(&bat->block_hashes, hash);
	}
	return !cursor->bad;
}

static bool
parse_leb_hot(struct bat *bat, struct cursor *cursor, uint64_t *address)
{
	struct bat_table *const table = add_table(bat, *address += cursor_uleb(cursor));

	table->hash = cursor_u64(cursor);

	const uint64_t blocks = cursor_uleb(cursor);
	const uint64_t secondaries = cursor_uleb(cursor);
	if (blocks > INT32_MAX || !parse_leb_entries(bat, cursor, address, 0) ||
	    secondaries > cursor_left(cursor))
		return false;
	table->block_count = (uint32_t)blocks;
	table->first_secondary = (uint32_t)bat->secondary_entries.count;
	table->secondary_count = (uint32_t)secondaries;
	for (uint64_t i = 0, offset = 0; i < secondaries; i++) {
		offset += cursor_uleb(cursor);
		vec_push(&bat->secondary_entries, (uint32_t)offset);
	}
	return true;
}

/* An empty fragment shares its address with the next one, which must come last to be found. */
static int
compare_tables(const void *left, const void *right)
{
	const struct bat_table *const a = left, *const b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->entry_count, b->entry_count)
		       ?: COMPARE(a->first_entry, b->first_entry);
}

/*
 * How badly the parents fit if a cold table's number is looked up in `candidates`: the parts of a
 * function should list about as many blocks as its hot table declares.  SIZE_MAX if it cannot be.
 */
static size_t
misfit_of_parents(const struct bat *bat, const uint32_t *candidates, size_t count)
{
	AUTO_FREE int64_t *unlisted = xcalloc(bat->tables.count, sizeof(*unlisted));
	size_t misfit = 0;

	for (size_t i = 0; i < bat->tables.count; i++) {
		const struct bat_table *const table = &bat->tables.items[i];
		size_t parent = i;

		if (table->is_cold) {
			if (table->parent >= count)
				return SIZE_MAX;
			parent = candidates[table->parent];
			if (bat->tables.items[parent].is_cold)
				return SIZE_MAX;
		}
		unlisted[parent] += table->block_count;
		for (uint32_t j = 0; j < table->entry_count; j++)
			unlisted[parent] -= !bat_entries(bat, table)[j].is_branch;
	}
	for (size_t i = 0; i < bat->tables.count; i++)
		misfit += (size_t)llabs(unlisted[i]);
	return misfit;
}

/*
 * BOLT 22 numbers a parent among the hot tables, and BOLT 19 among all tables, by address.  The two
 * differ once a parent lies above a cold part, and nothing in the note says which was meant.
 */
static bool
find_parents(struct bat *bat)
{
	AUTO_FREE uint32_t *hot = xcalloc(bat->tables.count, sizeof(*hot));
	AUTO_FREE uint32_t *all = xcalloc(bat->tables.count, sizeof(*all));
	size_t hot_count = 0;

	vec_sort(&bat->tables, compare_tables);
	for (uint32_t i = 0; i < bat->tables.count; i++) {
		all[i] = i;
		if (!bat->tables.items[i].is_cold)
			hot[hot_count++] = i;
	}

	const size_t among_hot = misfit_of_parents(bat, hot, hot_count);
	const size_t among_all = misfit_of_parents(bat, all, bat->tables.count);
	if (among_hot == SIZE_MAX && among_all == SIZE_MAX)
		return false;
	vec_for_each (table, &bat->tables) {
		if (!table->is_cold)
			table->parent = (uint32_t)(table - bat->tables.items);
		else if (among_hot < among_all)
			table->parent = hot[table->parent];
		else if (among_hot == among_all && table->parent != hot[table->parent])
			return false;
	}
	return true;
}

static bool
parse_leb(struct bat *bat, struct cursor *cursor)
{
	uint64_t address = 0, parent = 0;

	bat->encoding = BAT_LEB;
	for (uint64_t left = cursor_uleb(cursor); left; left--)
		if (!parse_leb_hot(bat, cursor, &address))
			return false;
	for (uint64_t left = cursor_uleb(cursor); left; left--) {
		struct bat_table *const table = add_table(bat, address += cursor_uleb(cursor));

		parent += cursor_uleb(cursor);
		table->is_cold = true;
		table->parent = (uint32_t)parent;
		if (parent > UINT32_MAX ||
		    !parse_leb_entries(bat, cursor, &address, cursor_uleb(cursor)))
			return false;
	}
	return find_parents(bat);
}

bool
bat_parse(struct bat *bat, struct bytes descriptor)
{
	static bool (*const parsers[])(struct bat *, struct cursor *) = {parse_leb, parse_fixed};

	*bat = (struct bat){0};
	for (size_t i = 0; i < ARRAY_SIZE(parsers); i++) {
		struct cursor cursor = cursor_over(descriptor);

		if (parsers[i](bat, &cursor) && !cursor.bad && !cursor_left(&cursor))
			return true;
		bat_deinit(bat);
	}
	return fail(BAT_SECTION " is damaged, or in the encoding of BOLT 18 or of a release after "
				"22; make the file again with BOLT 15, 16 or 19 to 22");
}

bool
bat_read(struct bat *bat, const struct image *image)
{
	AUTO(generation_note_deinit) struct generation_note generation = {0};
	struct bytes descriptor;

	*bat = (struct bat){0};
	if (!image_section_by_name(image, BAT_SECTION))
		return fail("%s: no BAT (" BAT_SECTION "); %s", image->path,
			    image_is_bolted(image) ? "run llvm-bolt again with --enable-bat"
						   : "name the output of llvm-bolt --enable-bat");
	if (!image_note(image, BAT_SECTION, &descriptor) || !bat_parse(bat, descriptor))
		return fail_context("%s", image->path);
	if (image_is_generation(image) && !generation_note_read(&generation, image))
		return false;
	vec_for_each (table, &bat->tables)
		if (table->address)
			table->address += generation.bat_shift;
	return true;
}

void
bat_deinit(struct bat *bat)
{
	vec_deinit(&bat->tables);
	vec_deinit(&bat->entries);
	vec_deinit(&bat->block_hashes);
	vec_deinit(&bat->secondary_entries);
}

const struct bat_table *
bat_table_below(const struct bat *bat, uint64_t address)
{
	const size_t count = count_up_to(bat->tables.items, bat->tables.count, address, address);

	return count ? &bat->tables.items[count - 1] : NULL;
}

const struct bat_entry *
bat_entry_below(const struct bat *bat, const struct bat_table *table, uint64_t offset)
{
	if (!table->entry_count)
		return NULL;

	const struct bat_entry *const entries = bat_entries(bat, table);
	const size_t count = count_up_to(entries, table->entry_count, output, offset);
	return count ? &entries[count - 1] : NULL;
}

uint64_t
bat_translate(const struct bat *bat, const struct bat_table *table, uint64_t offset)
{
	const struct bat_entry *const entry = bat_entry_below(bat, table, offset);

	return entry ? entry->input + (offset - entry->output) : offset;
}
