/*
 * The tables of switches.  A table ends where the check before its jump says.  A compiler omits the
 * check when it knows the index, and then the table must be enclosed: every word up to the next
 * thing in the file is an entry, or cannot be one.  Either way it is never cut short.
 */
#include <sys/param.h>

#include "elfrecover/analysis.h"
#include "lib/arch/jump_table.h"

/* With less, llvm-bolt sees no table either. */
enum { FEWEST_ENTRIES = 2 };

struct candidate {
	uint64_t address;
	uint64_t bound; /* the next candidate */
	struct part *user;
	uint8_t entry_size;
};

struct search {
	struct analysis *analysis;
	VEC(struct candidate) candidates;
	/* For the family in hand. */
	VEC(struct code_range) ranges;
	VEC(struct jump_table) tables;
	VEC(uint64_t) targets;
};

static uint64_t
target_of(const struct analysis *analysis, const struct candidate *table, uint64_t index)
{
	return table_entry(analysis, table->address, table->entry_size,
			   table->address + index * table->entry_size);
}

static bool
is_in_family(const struct analysis *analysis, const struct candidate *table, uint64_t target)
{
	const struct part *const part = part_containing(analysis, target);

	return part && part->function == table->user->function &&
	       is_marked(analysis, MARK_INSTRUCTION, target);
}

/* Cases that cannot happen lead to the end of the code. */
static bool
is_case(const struct analysis *analysis, const struct candidate *table, uint64_t target)
{
	return target == part_end(table->user) || is_in_family(analysis, table, target);
}

/* An array of functions may begin with its user, or with the function after it. */
static bool
is_plausible(const struct analysis *analysis, const struct candidate *table)
{
	bool leads_inside = false;

	for (uint64_t i = 0; i < FEWEST_ENTRIES || !leads_inside; i++) {
		const uint64_t target = target_of(analysis, table, i);

		if (!is_case(analysis, table, target))
			return false;
		leads_inside |=
			target != table->user->function->address && target != part_end(table->user);
	}
	return true;
}

static int
compare_addresses(const void *left, const void *right)
{
	const struct candidate *const a = left, *const b = right;

	return COMPARE(a->address, b->address)
		       ?: COMPARE(a->user, b->user) ?: COMPARE(a->entry_size, b->entry_size);
}

static int
compare_families(const void *left, const void *right)
{
	const struct candidate *const a = left, *const b = right;

	return COMPARE(a->user->function, b->user->function) ?: COMPARE(a->address, b->address);
}

static void
find_candidates(struct search *search)
{
	const struct analysis *const analysis = search->analysis;
	struct candidate *last = NULL;

	vec_for_each (reference, &analysis->references) {
		if (reference->kind != REFERENCE_RELATIVE_TABLE &&
		    reference->kind != REFERENCE_ABSOLUTE_TABLE)
			continue;

		const struct candidate table = {
			reference->target, UINT64_MAX, part_containing(analysis, reference->place),
			reference->kind == REFERENCE_RELATIVE_TABLE ? 4 : 8};
		if (is_plausible(analysis, &table))
			vec_push(&search->candidates, table);
	}
	vec_sort(&search->candidates, compare_addresses);
	vec_for_each (table, &search->candidates) {
		if (last && last->address == table->address) {
			if (last->user->function != table->user->function) {
				doubt(last->user, DOUBT_SEVERAL_ENTRIES);
				doubt(table->user, DOUBT_SEVERAL_ENTRIES);
			}
			continue;
		}
		if (last)
			last->bound = table->address;
		last = last ? last + 1 : search->candidates.items;
		*last = *table;
	}
	search->candidates.count = last ? (size_t)(last - search->candidates.items) + 1 : 0;
	vec_sort(&search->candidates, compare_families);
}

/* What looks like impossible cases at a table's end may be an array of functions after it. */
static size_t
count_entries(const struct analysis *analysis, const struct candidate *table)
{
	const uint64_t room = (table->bound - table->address) / table->entry_size;
	size_t length = 0, without_array = SIZE_MAX;

	for (; length < room; length++) {
		const uint64_t target = target_of(analysis, table, length);

		if (!is_case(analysis, table, target))
			break;
		if (target != part_end(table->user) && target != table->user->function->address)
			without_array = SIZE_MAX;
		else if (length && is_marked(analysis, MARK_NAMED,
					     table->address + length * table->entry_size))
			without_array = MIN(without_array, length);
	}
	return MIN(length, without_array);
}

static void
read_targets(struct search *search, const struct candidate *candidates, size_t count)
{
	search->tables.count = search->targets.count = 0;
	for (const struct candidate *table = candidates; table < candidates + count; table++) {
		const size_t length = count_entries(search->analysis, table);

		for (size_t i = 0; i < length; i++)
			vec_push(&search->targets, target_of(search->analysis, table, i));
		vec_push(&search->tables, (struct jump_table){table->address, table->entry_size,
							      .target_count = length});
	}

	const uint64_t *next = search->targets.items;
	vec_for_each (table, &search->tables) {
		table->targets = next;
		next += table->target_count;
	}
}

static int
compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->address,
		       ((const struct code_range *)b)->address);
}

static struct other_jumps
follow_jumps(struct search *search, const struct part *function)
{
	search->ranges.count = 0;
	for (const struct part *part = function; part; part = part->next)
		vec_push(&search->ranges, (struct code_range){image_range(search->analysis->image,
									  part->address, part->size)
								      .bytes,
							      part->address});
	vec_sort(&search->ranges, compare_ranges);
	return jump_tables_follow(search->ranges.items, search->ranges.count, function->address,
				  search->tables.items, search->tables.count);
}

/* Whether nothing between the last case and the next thing in the file can be another. */
static bool
is_enclosed(const struct analysis *analysis, const struct candidate *table, uint64_t length,
	    uint64_t reach)
{
	const uint64_t end = table->address + length * table->entry_size;
	const struct section *const section =
		image_section_containing(analysis->image, table->address);

	if (!section)
		return false;

	const uint64_t next = next_marked(analysis, MARK_NAMED, end,
					  section->header.sh_addr + section->bytes.size);
	for (uint64_t i = length; i < reach && table->address + (i + 1) * table->entry_size <= next;
	     i++) {
		const uint64_t target = target_of(analysis, table, i);

		if (i == length ? is_in_code(analysis, target)
				: is_in_family(analysis, table, target))
			return false;
	}
	return true;
}

static void
accept_table(struct analysis *analysis, const struct jump_table *table)
{
	const uint64_t length = MIN(table->reach, table->target_count);

	for (uint64_t i = 0; i < length; i++) {
		const uint64_t place = table->address + i * table->entry_size;
		struct word *const word = word_at(analysis, place);

		mark(analysis, MARK_TARGET, table->targets[i]);
		if (word)
			word->is_case = true;
		vec_push(
			&analysis->relocations,
			(struct recovered_relocation){
				place, table->targets[i], (uint32_t)(place - table->address),
				table->entry_size == 4 ? RELOCATION_TABLE_ENTRY : RELOCATION_WORD});
	}
	vec_push(&analysis->tables,
		 (struct address_range){table->address,
					table->address + length * table->entry_size});
	analysis->found.cases += length;
	if (length == table->reach)
		analysis->found.checked_tables++;
	else
		analysis->found.enclosed_tables++;
}

static void
examine_family(struct search *search, struct part *function, const struct candidate *candidates,
	       size_t count)
{
	bool uses_a_table = false;

	if ((!function->family_jumps && !count) || family_is_doubted(function))
		return;
	if (!count && function->family_jumps == JUMPS_THROUGH_MEMORY) {
		function->family_jumps_through_pointer = true;
		return;
	}
	read_targets(search, candidates, count);

	const struct other_jumps others = follow_jumps(search, function);
	function->family_jumps_through_pointer = others.through_pointer;
	if (others.not_understood)
		doubt(function, DOUBT_UNKNOWN_JUMP);
	vec_for_each (table, &search->tables)
		uses_a_table |= table->reach > 0;
	for (size_t i = 0; i < count; i++) {
		const struct jump_table *const table = &search->tables.items[i];

		/* Addresses that are only loaded are labels, for find_pointers(). */
		if (!table->reach && (table->entry_size == 4 || uses_a_table))
			doubt(function, DOUBT_UNKNOWN_JUMP);
		if (table->reach > table->target_count &&
		    !is_enclosed(search->analysis, &candidates[i], table->target_count,
				 table->reach))
			doubt(function, DOUBT_UNBOUNDED_TABLE);
	}
	vec_for_each (table, &search->tables)
		if (table->reach && !function->doubt)
			accept_table(search->analysis, table);
}

/* A table that was not accepted may lead to code that seems to have nothing to do with its user. */
static void
doubt_cases(struct analysis *analysis, uint64_t table)
{
	for (uint64_t place = table; place == table || !is_marked(analysis, MARK_NAMED, place);
	     place += 4) {
		const uint64_t target = table_entry(analysis, table, 4, place);

		if (!is_marked(analysis, MARK_INSTRUCTION, target))
			break;
		doubt(part_containing(analysis, target), DOUBT_UNBOUNDED_TABLE);
	}
}

static void
doubt_unaccepted_tables(struct analysis *analysis)
{
	AUTO_FREE struct addresses tables = {0};

	vec_for_each (reference, &analysis->references) {
		if (reference->kind != REFERENCE_RELATIVE_TABLE)
			continue;

		struct part *const function = part_containing(analysis, reference->place)->function;
		if (function->family_jumps && family_is_doubted(function))
			vec_push(&tables, reference->target);
	}
	sort_addresses(&tables);
	vec_for_each (table, &tables)
		doubt_cases(analysis, *table);
}

void
find_jump_tables(struct analysis *analysis)
{
	struct search search = {.analysis = analysis};
	size_t next = 0;

	find_candidates(&search);
	vec_reserve(&search.candidates, 1);
	vec_for_each (part, &analysis->parts) {
		const size_t first = next;

		release_pages_before(analysis, part);

		while (next < search.candidates.count &&
		       search.candidates.items[next].user->function == part)
			next++;
		if (part == part->function)
			examine_family(&search, part, search.candidates.items + first,
				       next - first);
	}
	doubt_unaccepted_tables(analysis);
	vec_deinit(&search.candidates);
	vec_deinit(&search.ranges);
	vec_deinit(&search.tables);
	vec_deinit(&search.targets);
}
