/*
 * Among megabytes of constants, hundreds of words lead to some instruction by chance.  A table of
 * program counters shows itself by lying in a section of its own, or by starting where code refers
 * to with two neighbours that belong together, such as a fault and its remedy.
 */
#include "lib/generation/movability/passes.h"

enum { NEIGHBOURHOOD = 24 }; /* in bytes */

enum form { SELF_RELATIVE, ABSOLUTE_NARROW, ABSOLUTE_WORD };

static bool
has_slot(const struct slots *slots, uint64_t place)
{
	const size_t count = count_up_to(slots->in_data.items, slots->in_data.count, place, place);

	return count && slots->in_data.items[count - 1].place == place;
}

/* Absolute addresses of functions are only pointers. */
static bool
may_be_entry(const struct scan *scan, enum form form, uint64_t place, uint64_t address)
{
	if (address < scan->code.start || address >= scan->code.end ||
	    has_slot(&scan->movability->slots, place))
		return false;

	const struct function *function = function_containing(scan->program, address);
	return !function || (starts_instruction(scan, address) &&
			     (form == SELF_RELATIVE || address != function->address));
}

static bool
are_related(const struct scan *scan, uint64_t a, uint64_t b)
{
	const struct function *first = function_containing(scan->program, a);
	const struct function *second = function_containing(scan->program, b);

	/* A remedy may lie out of line, in code that is nobody's or that nothing calls. */
	return a != b && (first == second || !first || !second ||
			  facts_of(scan->movability, second)->obstacle == OBSTACLE_NOT_RECOVERED);
}

static bool
is_near_start(const struct scan *scan, uint64_t place)
{
	const size_t count = count_up_to(scan->uses.items, scan->uses.count, address, place);

	return count && place - scan->uses.items[count - 1].address <= sizeof(uint64_t);
}

static void
search(struct scan *scan, const struct section *section, enum form form, bool one_is_enough)
{
	const size_t size = form == ABSOLUTE_WORD ? sizeof(uint64_t) : sizeof(uint32_t);
	struct cursor cursor = cursor_over(section->bytes);
	uint64_t last_place = 0, last_address = 0;
	bool is_in_table = false;

	if (!section_is_custom(section))
		cursor_bytes(&cursor, -section->header.sh_addr % size);
	while (cursor_left(&cursor) >= size) {
		const uint64_t place = section->header.sh_addr + cursor.offset;
		const uint64_t word = cursor_uint(&cursor, size);
		const uint64_t address =
			form == SELF_RELATIVE ? place + (uint64_t)(int32_t)word : word;

		if (!may_be_entry(scan, form, place, address))
			continue;
		is_in_table = place - last_place <= NEIGHBOURHOOD &&
			      (is_in_table || (is_near_start(scan, last_place) &&
					       are_related(scan, last_address, address)));
		if (is_in_table)
			leave_listed(scan, last_address);
		if (is_in_table || one_is_enough)
			leave_listed(scan, address);
		last_place = place;
		last_address = address;
	}
}

void
search_for_tables(struct scan *scan)
{
	const struct image *image = &scan->program->image;
	/* OCaml's collector looks up each return address, in tables that lie among the variables.
	 */
	const bool is_ocaml = symbol_by_name(&scan->program->symbols, "caml_call_gc");

	vec_for_each (section, &image->sections) {
		const bool is_custom = section_is_custom(section);

		if (!section_is_plain_data(section))
			continue;
		search(scan, section, SELF_RELATIVE, is_custom || is_ocaml);
		if (!image_is_pie(image))
			search(scan, section, is_custom ? ABSOLUTE_NARROW : ABSOLUTE_WORD,
			       is_custom || is_ocaml);
	}
}
