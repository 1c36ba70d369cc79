/*
 * Data that leads into the middle of functions.  Nothing in a file says what such a table is for,
 * so that is told from its form and from who refers to it.
 */
#include "lib/generation/movability/passes.h"

/* The uses that share an address, and the slots from there to the next such group. */
struct data_table {
	const struct use *first_use, *uses_end;
	struct slot *first_slot, *slots_end;
};

/* Whether one of the table's users may jump to that address, by a switch or a goto. */
static bool
leads_to_user(const struct scan *scan, const struct data_table *table, uint64_t address)
{
	const struct function *target = function_containing(scan->program, address);

	for (const struct use *use = table->first_use; use < table->uses_end; use++) {
		const struct function *user = use->user;

		/* Cases that cannot happen point at the end of the function. */
		if (user && (may_be_kin(user, target) || address == user->address + user->size) &&
		    (user != target || traits_of(scan, user)->jumps_indirectly))
			return true;
	}
	return false;
}

static void
scan_case(struct scan *scan, const struct data_table *table, uint64_t address)
{
	const struct function *target = scan_enter(scan, NULL, address);

	vec_push(&scan->labels, (struct place){address});
	for (const struct use *use = table->first_use; target && use < table->uses_end; use++) {
		if (use->kind != USE_HELD_ADDRESS)
			continue;
		facts_of(scan->movability, use->user)->holds_table = true;
		facts_of(scan->movability, target)->holds_table = true;
	}
}

/* An entry is the distance from its table, as in a switch, or from itself. */
static void
scan_relative_slot(struct scan *scan, const struct data_table *table, const struct slot *slot)
{
	const uint64_t start = table->first_use->address;
	const uint64_t from_table = slot->code - (slot->place - start);

	if (leads_to_user(scan, table, from_table)) {
		scan_case(scan, table, from_table);
	} else if (!function_by_address(scan->program, from_table) ||
		   section_is_custom(
			   image_section_containing(&scan->program->image, slot->place))) {
		leave_listed(scan, slot->code);
		leave_listed(scan, from_table);
	}
}

static void
scan_slots(struct scan *scan, const struct data_table *table)
{
	for (const struct slot *slot = table->first_slot; slot < table->slots_end; slot++) {
		if (slot->is_relative)
			scan_relative_slot(scan, table, slot);
		else if (is_label(scan_enter(scan, NULL, slot->code), slot->code))
			vec_push(&scan->labels, (struct place){slot->code});
	}
}

static bool
is_plain_switch(const struct data_table *table, const struct function *target)
{
	bool dispatched = false, escapes = false;

	for (const struct use *use = table->first_use; use < table->uses_end; use++) {
		dispatched |= use->kind == USE_DISPATCH;
		/* Another function can only mean the end of the array before the table. */
		escapes |= use->kind != USE_DISPATCH && use->kind != USE_SECTION &&
			   (!use->user || use->user == target);
	}
	return dispatched && !escapes;
}

/* After a goto into the other layout, a register may hold the address of this one's switch. */
static bool
can_change_layouts(const struct scan *scan, const struct function *function)
{
	return !facts_of(scan->movability, function)->holds_table ||
	       !traits_of(scan, function)->has_split_dispatch;
}

static bool
is_provable(const struct scan *scan, const struct data_table *table)
{
	const struct address_range range = {table->first_use->address,
					    table->slots_end[-1].place + sizeof(uint64_t)};

	return image_stays_read_only(&scan->program->image, range.start, range.end - range.start) &&
	       labels_stay_private(scan, range, table->first_use, table->uses_end);
}

static void
judge_labels(struct scan *scan, const struct data_table *table)
{
	enum { UNTRIED, PROVED, REFUTED } proof = UNTRIED;

	for (struct slot *slot = table->first_slot; slot < table->slots_end; slot++) {
		const struct function *target = function_containing(scan->program, slot->code);

		if (slot->is_relative || !is_label(target, slot->code) ||
		    is_plain_switch(table, target))
			continue;
		facts_of(scan->movability, target)->has_labels_in_data = true;
		if (!leads_to_user(scan, table, slot->code)) {
			movability_leave(scan->movability, target, OBSTACLE_PC_TABLE);
			continue;
		}
		if (proof == UNTRIED)
			proof = is_provable(scan, table) ? PROVED : REFUTED;
		slot->is_label =
			proof == PROVED && slot->is_word && can_change_layouts(scan, target);
		if (!slot->is_label)
			movability_leave(scan->movability, target, OBSTACLE_COMPUTED_GOTO);
	}
}

static void
for_each_table(struct scan *scan, void (*visit)(struct scan *, const struct data_table *))
{
	const struct slots *slots = &scan->movability->slots;
	const struct use *const uses = scan->uses.items, *const uses_end = uses + scan->uses.count;

	for (size_t i = 0, end; i < slots->in_data.count; i = end) {
		struct data_table table = {.first_slot = &slots->in_data.items[i]};

		table.uses_end = uses + count_up_to(uses, scan->uses.count, address,
						    table.first_slot->place);
		for (table.first_use = table.uses_end - 1;
		     table.first_use > uses &&
		     table.first_use[-1].address == table.first_use->address;)
			table.first_use--;
		end = table.uses_end == uses_end
			      ? slots->in_data.count
			      : count_up_to(slots->in_data.items, slots->in_data.count, place,
					    table.uses_end->address - 1);
		table.slots_end = slots->in_data.items + end;
		visit(scan, &table);
	}
}

static int
compare_uses(const void *a, const void *b)
{
	return COMPARE(((const struct use *)a)->address, ((const struct use *)b)->address);
}

static int
compare_places(const void *a, const void *b)
{
	return COMPARE(((const struct place *)a)->address, ((const struct place *)b)->address);
}

void
scan_tables(struct scan *scan)
{
	const struct image *image = &scan->program->image;

	/* No table reaches into another section, and every slot has a use below it. */
	vec_push(&scan->uses, (struct use){0});
	vec_for_each (section, &image->sections)
		if (section->header.sh_flags & SHF_ALLOC)
			vec_push(&scan->uses,
				 (struct use){section->header.sh_addr, .kind = USE_SECTION});
	vec_sort(&scan->uses, compare_uses);
	for_each_table(scan, scan_slots);
	vec_sort(&scan->labels, compare_places);
	for_each_table(scan, judge_labels);
}
