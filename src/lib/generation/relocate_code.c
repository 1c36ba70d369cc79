/*
 * BOLT's output has no relocations, and a constant can look like an address.  So each operand of
 * the new code is explained by the original function: it is one of the original's operands, or the
 * new address of a function whose address the original takes, or one of the function's own jump
 * tables.  With no explanation, or with two, the function is left.  That also catches BOLT's own
 * mistakes, such as taking the address of an IFUNC's resolver for the function's.
 */
#include "lib/arch/listing.h"
#include "lib/generation/equivalence.h"
#include "lib/generation/relocate.h"
#include "lib/generation/relocate_internal.h"

/* BOLT may narrow an instruction, so the low half of a value stands for the whole. */
struct operand_key {
	uint64_t key;
};

struct function_scan {
	struct relocation *relocation;
	const struct function *function;
	VEC(struct operand_key) original; /* ascending */
	struct listing listing;
};

static uint64_t
key_of(enum field_kind kind, uint64_t value)
{
	return (uint64_t)kind << 32 | (uint32_t)value;
}

static int
compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct operand_key *)a)->key, ((const struct operand_key *)b)->key);
}

/* With -plt, the new code names a stub's slot in place of the stub. */
static void
add_operand(struct function_scan *scan, const struct field *field)
{
	const uint64_t slot =
		field->kind == FIELD_BRANCH
			? slot_of_stub(scan->relocation->layout->program, field->value)
			: 0;

	vec_push(&scan->original, (struct operand_key){key_of(field->kind, field->value)});
	if (slot)
		vec_push(&scan->original, (struct operand_key){key_of(FIELD_RELATIVE, slot)});
}

static void
read_original(struct function_scan *scan)
{
	const struct function *function = scan->function;
	const struct image *image = &scan->relocation->layout->program->image;

	scan->original.count = 0;
	listing_read(&scan->listing, image_range(image, function->address, function->size).bytes,
		     function->address);
	vec_for_each (line, &scan->listing)
		vec_for_each (field, &line->operands.fields)
			if (field->kind != FIELD_BRANCH ||
			    field->value - function->address >= function->size)
				add_operand(scan, field);
	vec_sort(&scan->original, compare_keys);
}

static bool
original_has(const struct function_scan *scan, enum field_kind kind, uint64_t value)
{
	const uint64_t wanted = key_of(kind, value);
	const size_t count = count_up_to(scan->original.items, scan->original.count, key, wanted);

	return count && scan->original.items[count - 1].key == wanted;
}

static bool
relocate_branch(const struct function_scan *scan, const struct field *field)
{
	struct relocation *relocation = scan->relocation;
	const struct fragment *target = fragment_containing(relocation->layout, field->value);

	if (!target && !in_block(relocation, field->value, 0))
		return original_has(scan, FIELD_BRANCH, field->value) &&
		       add_fixup(relocation,
				 (struct fixup){field->place, field->size, FIXUP_OUTWARD});
	if (!target)
		return ends_at(relocation->layout, scan->function, field->value);
	if (target->function == scan->function)
		return true;
	if (!original_has(scan, FIELD_BRANCH, target->function->address) &&
	    entry_at(relocation, field->value))
		return ends_at(relocation->layout, scan->function, field->value);

	struct link link = {.from = scan->function, .to = target->function};
	if (field->size == 4 && entry_at(relocation, field->value)) {
		link.call.place = field->place;
		link.call.target = field->value;
	}
	vec_push(&relocation->links, link);
	return true;
}

static bool
relocate_operand(const struct function_scan *scan, const struct field *field)
{
	struct relocation *relocation = scan->relocation;
	const bool is_relative = field->kind == FIELD_RELATIVE;
	const bool unchanged = original_has(scan, field->kind, field->value);
	const struct function *taken = entry_at(relocation, field->value);
	struct table_reference table = {.address = field->value, .user = scan->function};
	const bool is_table = recognise_table(relocation, &table);

	if (taken && !original_has(scan, field->kind, taken->address))
		taken = NULL;
	if (is_table && !unchanged)
		vec_push(&relocation->tables, table);
	if (unchanged + (taken != NULL) + is_table != 1)
		return false;
	if (is_table)
		return is_relative ||
		       add_fixup(relocation,
				 (struct fixup){field->place, field->size, FIXUP_INWARD});
	/* Function pointers keep their original values, so that they compare equal. */
	if (taken)
		block_add(relocation, field->place, field->size, taken->address - field->value);
	return !is_relative ||
	       add_fixup(relocation, (struct fixup){field->place, field->size, FIXUP_OUTWARD});
}

static bool
relocate_field(const struct function_scan *scan, const struct field *field)
{
	if (field->kind == FIELD_BRANCH)
		return relocate_branch(scan, field);
	if (field->kind != FIELD_RELATIVE && image_is_pie(&scan->relocation->layout->image))
		return true;
	return relocate_operand(scan, field);
}

/* Whether the original has a constant word at `place` that leads into the middle of a function. */
static bool
holds_label(const struct program *program, uint64_t place)
{
	const Elf64_Phdr *segment = image_segment_containing(&program->image, place);
	struct cursor words = cursor_over(image_bytes_at(&program->image, place));
	const uint64_t word = cursor_u64(&words);
	const struct function *owner = function_containing(program, word);

	return segment && !(segment->p_flags & PF_W) && owner &&
	       (word != owner->address || function_is_fragment(owner));
}

static void
note_dispatch(const struct function_scan *scan, const struct field *field)
{
	const struct dispatch dispatch = {field->place, field->value};

	/* A tail call through an array of functions looks the same, and the array may change. */
	if (!image_is_pie(&scan->relocation->layout->image) &&
	    holds_label(scan->relocation->layout->program, field->value))
		vec_push(&scan->relocation->dispatches, dispatch);
}

static void
relocate_fragment(struct function_scan *scan, const struct fragment *fragment)
{
	struct movability *movability = &scan->relocation->movability;
	const struct cursor code =
		image_range(&scan->relocation->layout->image, fragment->address, fragment->size);
	const bool is_whole = listing_read(&scan->listing, code.bytes, fragment->address);

	vec_for_each (line, &scan->listing) {
		vec_for_each (field, &line->operands.fields)
			if (!relocate_field(scan, field))
				movability_leave(movability, scan->function,
						 OBSTACLE_UNCLEAR_OPERAND);
		if (listing_dispatches(&scan->listing, line))
			note_dispatch(scan, &line->operands.fields.items[0]);
	}
	if (code.bad || !is_whole)
		movability_leave(movability, scan->function, OBSTACLE_UNDECODABLE);
}

void
relocate_code(struct relocation *relocation)
{
	const struct layout *layout = relocation->layout;
	struct function_scan scan = {.relocation = relocation};

	vec_for_each (function, &layout->program->functions) {
		const struct fragment *fragment = layout_moved(layout, function);

		if (!fragment)
			continue;
		scan.function = function;
		read_original(&scan);
		for (; fragment; fragment = fragment->next)
			relocate_fragment(&scan, fragment);
		if (!layouts_are_equivalent(layout, function))
			movability_leave(
				&relocation->movability, function,
				facts_of(&relocation->movability, function)->begins_transaction
					? OBSTACLE_TRANSACTION
					: OBSTACLE_FLOW_DIFFERS);
	}
	vec_deinit(&scan.original);
	listing_deinit(&scan.listing);
}
