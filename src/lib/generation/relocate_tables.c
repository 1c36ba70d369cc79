/* The jump tables of switches. */
#include "lib/generation/relocate.h"
#include "lib/generation/relocate_internal.h"

bool
ends_at(const struct layout *layout, const struct function *function, uint64_t address)
{
	const struct fragment *before = fragment_containing(layout, address - 1);

	return before && before->function == function && address == before->address + before->size;
}

static uint64_t
table_target(const struct relocation *relocation, const struct table_reference *table,
	     uint64_t place)
{
	if (table->is_absolute)
		return (uint64_t)block_read(relocation, place, 8);
	return table->address + (uint64_t)block_read(relocation, place, 4);
}

/* The function at an address, old or new, if a switch in `user` could lead there; else NULL. */
static const struct function *
case_owner(const struct layout *layout, const struct function *user, uint64_t address)
{
	const struct fragment *fragment = fragment_containing(layout, address);
	const struct function *owner =
		fragment ? fragment->function : function_containing(layout->program, address);

	if (owner && (owner == user || function_is_fragment(owner) || function_is_fragment(user)))
		return owner;
	return ends_at(layout, user, address) ? user : NULL;
}

static const struct section *
table_section(const struct relocation *relocation, uint64_t address)
{
	vec_for_each (section, &relocation->sections)
		if (address - (*section)->header.sh_addr < (*section)->header.sh_size &&
		    strncmp((*section)->name, ".rodata", 7) == 0)
			return *section;
	return NULL;
}

bool
recognise_table(const struct relocation *relocation, struct table_reference *table)
{
	if (!table_section(relocation, table->address))
		return false;
	for (int absolute = 0; absolute <= 1; absolute++) {
		table->is_absolute = absolute;
		if (case_owner(relocation->layout, table->user,
			       table_target(relocation, table, table->address)))
			return true;
	}
	return false;
}

static bool
relocate_case(struct relocation *relocation, const struct table_reference *table, uint64_t place)
{
	const uint64_t target = table_target(relocation, table, place);
	const struct function *owner = case_owner(relocation->layout, table->user, target);
	const bool is_new = in_block(relocation, target, 0);

	if (is_new && owner && owner != table->user)
		vec_push(&relocation->links, (struct link){.from = table->user, .to = owner});
	if (is_new && table->is_absolute)
		return add_fixup(relocation, (struct fixup){place, 8, FIXUP_INWARD});
	if (!is_new && !table->is_absolute &&
	    function_containing(relocation->layout->program, target))
		return add_fixup(relocation, (struct fixup){place, 4, FIXUP_OUTWARD});
	return true;
}

static int
compare_tables(const void *a, const void *b)
{
	return COMPARE(((const struct table_reference *)a)->address,
		       ((const struct table_reference *)b)->address);
}

/* A table is taken to last until the next.  What that includes beyond its true end is unused. */
void
relocate_tables(struct relocation *relocation)
{
	vec_sort(&relocation->tables, compare_tables);
	vec_for_each (table, &relocation->tables) {
		const Elf64_Shdr *section = &table_section(relocation, table->address)->header;
		const size_t next = count_up_to(relocation->tables.items, relocation->tables.count,
						address, table->address);
		const uint64_t step = table->is_absolute ? 8 : 4;
		uint64_t end = section->sh_addr + section->sh_size;

		if (next < relocation->tables.count && relocation->tables.items[next].address < end)
			end = relocation->tables.items[next].address;
		for (uint64_t place = table->address; place + step <= end; place += step)
			if (!relocate_case(relocation, table, place))
				movability_leave(&relocation->movability, table->user,
						 OBSTACLE_UNCLEAR_OPERAND);
	}
}

/* Appends the words from `place` for as long as they are addresses of code, and returns their end.
 */
static uint64_t
copy_words(struct relocation *relocation, uint64_t place)
{
	const struct layout *layout = relocation->layout;
	struct cursor original = cursor_over(image_bytes_at(&layout->program->image, place));
	struct cursor rewritten = cursor_over(image_bytes_at(&layout->image, place));

	for (;; place += sizeof(uint64_t)) {
		const uint64_t old = cursor_u64(&original), new = cursor_u64(&rewritten);
		const uint64_t copy = relocation->start + relocation->block.size;
		const bool moved = relocation_keeps(relocation, fragment_containing(layout, new));

		if (!function_containing(layout->program, old) &&
		    !function_containing(layout->program, old - 1))
			return place;
		buffer_put_uint(&relocation->block, moved ? new : old, sizeof(uint64_t));
		if (moved)
			add_fixup(relocation, (struct fixup){copy, sizeof(uint64_t), FIXUP_INWARD});
	}
}

static int
compare_dispatches(const void *a, const void *b)
{
	return COMPARE(((const struct dispatch *)a)->table, ((const struct dispatch *)b)->table);
}

/*
 * BOLT rewrites some tables where they lie: all without -jump-tables=move, and in release 19 those
 * of a `notrack` jump.  The process keeps the originals, which would lead back to the old code.
 * Nothing tells where a table ends, so its neighbours are copied with it.
 */
void
copy_tables(struct relocation *relocation)
{
	uint64_t copied_end = 0, distance = 0;

	buffer_align(&relocation->block, sizeof(uint64_t));
	relocation->copied_tables.start = relocation->start + relocation->block.size;
	vec_sort(&relocation->dispatches, compare_dispatches);
	vec_for_each (dispatch, &relocation->dispatches) {
		if (dispatch->table >= copied_end) {
			distance = relocation->start + relocation->block.size - dispatch->table;
			copied_end = copy_words(relocation, dispatch->table);
		}
		block_add(relocation, dispatch->place, 4, distance);
		add_fixup(relocation, (struct fixup){dispatch->place, 4, FIXUP_INWARD});
	}
	relocation->copied_tables.end = relocation->start + relocation->block.size;
}
