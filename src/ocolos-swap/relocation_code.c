/*
 * BOLT's output has no relocations, and a constant can look like an address.  So each operand of
 * the new code is explained by the original function: it is one of the original's operands, or the
 * new address of a function whose address the original takes, or one of the function's own jump
 * tables.  With no explanation, or with two, the function is left.
 */
#include "ocolos-swap/relocation.h"
#include "ocolos-swap/x86_operands.h"

/* BOLT may narrow an instruction, so the low half of a value stands for the whole. */
struct operand_key {
	uint64_t key;
};

struct function_scan {
	struct relocation *relocation;
	const struct function *function;
	VEC(struct operand_key) original; /* ascending */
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

static void
read_original(struct function_scan *scan)
{
	const struct function *function = scan->function;
	struct cursor code = code_at(&scan->relocation->layout->program->image, function->address,
				     function->size);
	struct operands instruction;

	scan->original.count = 0;
	while (x86_next_operands(&code, function->address, &instruction))
		for (const struct field *field = instruction.fields;
		     field < instruction.fields + instruction.field_count; field++)
			if (field->kind != FIELD_BRANCH)
				vec_push(&scan->original,
					 (struct operand_key){key_of(field->kind, field->value)});
	vec_sort(&scan->original, compare_keys);
}

static bool
original_has(const struct function_scan *scan, enum field_kind kind, uint64_t value)
{
	const uint64_t wanted = key_of(kind, value);
	const size_t count = count_up_to(scan->original.items, scan->original.count, key, wanted);

	return count && scan->original.items[count - 1].key == wanted;
}

/* A branch to a block that cannot be reached may lead just past the function's code. */
static bool
ends_at(const struct layout *layout, const struct function *function, uint64_t address)
{
	const struct fragment *before = fragment_containing(layout, address - 1);

	return before && before->function == function && address == before->address + before->size;
}

static bool
relocate_branch(const struct function_scan *scan, const struct field *field)
{
	struct relocation *relocation = scan->relocation;
	const struct fragment *target = fragment_containing(relocation->layout, field->value);

	if (!target && !in_block(relocation, field->value, 0))
		return add_fixup(relocation,
				 (struct fixup){field->place, field->size, FIXUP_OUTWARD});
	if (!target)
		return ends_at(relocation->layout, scan->function, field->value);
	if (target->function == scan->function)
		return true;

	struct link link = {.from = scan->function, .to = target->function};
	if (field->size == 4 && entry_at(relocation, field->value)) {
		link.call.place = field->place;
		link.call.target = field->value;
	}
	vec_push(&relocation->links, link);
	return true;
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

/* Fills in the user and the kind of table if its first entry leads into the function. */
static void
recognise_table(const struct function_scan *scan, struct table_reference *table)
{
	for (int absolute = 0; absolute <= 1 && !table->user; absolute++) {
		table->is_absolute = absolute;
		if (case_owner(scan->relocation->layout, scan->function,
			       table_target(scan->relocation, table, table->address)))
			table->user = scan->function;
	}
}

static bool
relocate_operand(const struct function_scan *scan, const struct field *field)
{
	struct relocation *relocation = scan->relocation;
	const bool is_relative = field->kind == FIELD_RELATIVE;
	const bool unchanged = original_has(scan, field->kind, field->value);
	const struct function *taken = entry_at(relocation, field->value);
	struct table_reference table = {.address = field->value};

	if (taken && !original_has(scan, field->kind, taken->address))
		taken = NULL;
	if (table_section(relocation, field->value))
		recognise_table(scan, &table);
	if (table.user && !unchanged)
		vec_push(&relocation->tables, table);
	if (unchanged + (taken != NULL) + (table.user != NULL) != 1)
		return false;
	if (table.user)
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

static void
relocate_fragment(const struct function_scan *scan, const struct fragment *fragment)
{
	struct survey *survey = &scan->relocation->survey;
	struct cursor code =
		code_at(&scan->relocation->layout->image, fragment->address, fragment->size);
	struct operands instruction;

	while (x86_next_operands(&code, fragment->address, &instruction))
		for (unsigned i = 0; i < instruction.field_count; i++)
			if (!relocate_field(scan, &instruction.fields[i]))
				survey_leave(survey, scan->function, OBSTACLE_UNCLEAR_OPERAND);
	if (code.bad || cursor_left(&code))
		survey_leave(survey, scan->function, OBSTACLE_UNDECODABLE);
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
static void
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
				survey_leave(&relocation->survey, table->user,
					     OBSTACLE_UNCLEAR_OPERAND);
	}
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
	}
	vec_deinit(&scan.original);
	relocate_tables(relocation);
}
