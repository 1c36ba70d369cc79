/*
 * Nothing in a binary says "computed goto".  Its sign is that a label's address becomes a value:
 * an instruction takes it, or it lies in a table that is used for more than a switch's jump.
 */
#include "lib/generation/movability.h"
#include "lib/arch/insn.h"
#include "lib/arch/x86/operands.h"
#include "lib/elf/eh_frame.h"
#include "lib/generation/pointers.h"

/* A reference to data.  The next one above tells where a table ends at the latest. */
struct use {
	uint64_t address;
	const struct function *user; /* NULL for a symbol */
	enum { USE_OTHER, USE_DISPATCH, USE_BRIEF_ADDRESS, USE_HELD_ADDRESS } kind;
};

struct scan {
	struct survey *survey;
	const struct program *program;
	struct slots slots;
	VEC(struct use) uses;
};

struct cursor
code_at(const struct image *image, uint64_t address, uint64_t size)
{
	struct cursor segment = cursor_over(image_bytes_at(image, address));
	const struct bytes bytes = cursor_bytes(&segment, size);

	return (struct cursor){.bytes = bytes, .bad = segment.bad};
}

void
survey_leave(struct survey *survey, const struct function *function, enum obstacle obstacle)
{
	struct finding *finding = survey_finding(survey, function);

	if (!finding->obstacle)
		finding->obstacle = obstacle;
}

static int
compare_uses(const void *a, const void *b)
{
	return COMPARE(((const struct use *)a)->address, ((const struct use *)b)->address);
}

static const struct function *
function_near(const struct scan *scan, const struct function *likely, uint64_t address)
{
	if (likely && address - likely->address < likely->size && likely->size <= likely->extent)
		return likely;
	return function_containing(scan->program, address);
}

/* Returns the function that is entered, or NULL. */
static const struct function *
enter(struct scan *scan, const struct function *likely, uint64_t address)
{
	const struct function *function = function_near(scan, likely, address);

	if (function && address - function->address < 16)
		survey_finding(scan->survey, function)->entered |=
			(uint16_t)(1U << (address - function->address));
	return function;
}

static bool
is_label(const struct function *function, uint64_t address)
{
	return function && address > function->address &&
	       address - function->address < function->size;
}

static bool
names_an_address(const struct scan *scan, const struct field *field)
{
	if (field->kind == FIELD_BRANCH || field->kind == FIELD_RELATIVE)
		return true;
	const struct slot *const slots = scan->slots.in_code.items;
	const size_t count = count_up_to(slots, scan->slots.in_code.count, place, field->place);
	return count && slots[count - 1].place == field->place;
}

static void
scan_field(struct scan *scan, const struct function *function, const struct operands *instruction,
	   const struct field *field, struct cursor rest)
{
	const struct function *target = enter(scan, function, field->value);
	struct use use = {field->value, function, USE_OTHER};

	if (field->kind == FIELD_BRANCH) {
		/* A call to a label of its own function pushes an address that the code may use. */
		if (instruction->role == ROLE_CALL && target == function &&
		    is_label(target, field->value))
			survey_leave(scan->survey, target, OBSTACLE_COMPUTED_GOTO);
	} else if (is_label(target, field->value)) {
		survey_leave(scan->survey, target, OBSTACLE_COMPUTED_GOTO);
	} else if (target) {
		survey_finding(scan->survey, target)->is_pointed_to = true;
	} else {
		if (field->kind == FIELD_DISPLACEMENT && x86_dispatches(instruction, rest))
			use.kind = USE_DISPATCH;
		else if (field->kind == FIELD_RELATIVE && instruction->role == ROLE_LOAD_ADDRESS)
			use.kind = x86_consumes_address(instruction, rest) ? USE_BRIEF_ADDRESS
									   : USE_HELD_ADDRESS;
		vec_push(&scan->uses, use);
	}
}

/* 0 if it is no direct branch. */
static uint64_t
branch_target(const struct operands *instruction)
{
	return instruction->field_count && instruction->fields[0].kind == FIELD_BRANCH
		       ? instruction->fields[0].value
		       : 0;
}

static void
scan_function(struct scan *scan, const struct function *function)
{
	struct cursor code = code_at(&scan->program->image, function->address, function->size);
	struct operands instruction;
	enum role last = ROLE_NOP;
	uint64_t last_target = 0;

	if (code.bad)
		survey_leave(scan->survey, function, OBSTACLE_UNDECODABLE);
	while (cursor_left(&code)) {
		if (!x86_next_operands(&code, function->address, &instruction)) {
			survey_leave(scan->survey, function, OBSTACLE_UNDECODABLE);
			cursor_u8(&code);
			continue;
		}
		for (unsigned i = 0; i < instruction.field_count; i++)
			if (names_an_address(scan, &instruction.fields[i]))
				scan_field(scan, function, &instruction, &instruction.fields[i],
					   code);
		if (instruction.role == ROLE_BEGIN_TRANSACTION)
			survey_leave(scan->survey, function, OBSTACLE_TRANSACTION);
		/* glibc jumps over a lock prefix while the process has only one thread. */
		if (last_target > instruction.address && last_target < instruction.end)
			survey_leave(scan->survey, function, OBSTACLE_SKIPPED_PREFIX);
		last_target = branch_target(&instruction);
		/* An interrupted system call resumes at its own instruction. */
		if (instruction.role == ROLE_SYSTEM_CALL)
			enter(scan, function, instruction.address);
		if (instruction.role == ROLE_SYSTEM_CALL || instruction.role == ROLE_CALL)
			enter(scan, function, instruction.end);
		if (instruction.role != ROLE_NOP)
			last = instruction.role;
	}
	if (last != ROLE_LEAVE && last != ROLE_INDIRECT_JUMP && last != ROLE_TRAP &&
	    last != ROLE_CALL)
		survey_leave(scan->survey, function, OBSTACLE_RUNS_ON);
}

static void
scan_symbols(struct scan *scan)
{
	const struct program *program = scan->program;

	for (size_t i = 0; i < program->symbols.count; i++) {
		const struct symbol *symbol = &program->symbols.items[i];

		if (symbol_is_in_code(program, symbol))
			enter(scan, NULL, symbol->address);
		else if (symbol->type == STT_OBJECT && symbol->size)
			vec_push(&scan->uses, (struct use){symbol->address, NULL, USE_OTHER});
	}
}

static bool
scan_landing_pads(struct scan *scan)
{
	const struct image *image = &scan->program->image;
	AUTO(eh_frame_deinit) struct eh_frame frame = {0};

	if (!eh_frame_read(&frame, image))
		return false;
	vec_for_each (described, &frame.functions) {
		const struct function *function = function_near(scan, NULL, described->start.value);
		AUTO(lsda_deinit) struct lsda lsda = {0};

		if (!function || !described->lsda.value)
			continue;
		if (!lsda_read(&lsda, image, described))
			survey_leave(scan->survey, function, OBSTACLE_UNDECODABLE);
		vec_for_each (pad, &lsda.landing_pads)
			enter(scan, function, pad->value);
	}
	return true;
}

/* The uses that share an address.  Slots from there to the next such group form one table. */
struct table_uses {
	const struct use *first, *end;
};

static void
scan_relative_slot(struct scan *scan, const struct slot *slot, struct table_uses uses)
{
	if (uses.first == uses.end)
		return;
	const uint64_t table = uses.first->address;
	const struct function *target = enter(scan, NULL, slot->code - (slot->place - table));

	for (const struct use *use = uses.first; target && use < uses.end; use++) {
		if (use->kind != USE_HELD_ADDRESS)
			continue;
		survey_finding(scan->survey, use->user)->holds_table = true;
		survey_finding(scan->survey, target)->holds_table = true;
	}
}

static void
scan_absolute_slot(struct scan *scan, const struct slot *slot, struct table_uses uses)
{
	const struct function *target = enter(scan, NULL, slot->code);
	bool dispatched = false, escapes = false;

	if (!is_label(target, slot->code))
		return;
	for (const struct use *use = uses.first; use < uses.end; use++) {
		dispatched |= use->kind == USE_DISPATCH;
		/* Another function can only mean the end of the array before the table. */
		escapes |= use->kind != USE_DISPATCH && (!use->user || use->user == target);
	}
	if (escapes || !dispatched)
		survey_leave(scan->survey, target, OBSTACLE_COMPUTED_GOTO);
}

static void
scan_tables(struct scan *scan)
{
	vec_reserve(&scan->uses, 1);
	vec_sort(&scan->uses, compare_uses);

	const struct use *const last = scan->uses.items + scan->uses.count;
	struct table_uses uses = {scan->uses.items, scan->uses.items};

	vec_for_each (slot, &scan->slots.in_data) {
		for (; uses.end < last && uses.end->address <= slot->place; uses.end++)
			if (uses.end->address != uses.first->address)
				uses.first = uses.end;
		if (slot->is_relative)
			scan_relative_slot(scan, slot, uses);
		else
			scan_absolute_slot(scan, slot, uses);
	}
}

static void
note_pointer(struct scan *scan, const struct slot *slot)
{
	const struct function *function = function_by_address(scan->program, slot->code);

	if (function && slot->in_vtable)
		survey_finding(scan->survey, function)->is_in_vtable = true;
	else if (function)
		survey_finding(scan->survey, function)->is_pointed_to = true;
}

static void
scan_pointers(struct scan *scan)
{
	vec_for_each (slot, &scan->slots.in_code)
		note_pointer(scan, slot);
	vec_for_each (slot, &scan->slots.in_data)
		note_pointer(scan, slot);
}

static void
scan_deinit(struct scan *scan)
{
	slots_deinit(&scan->slots);
	vec_deinit(&scan->uses);
}

bool
survey_init(struct survey *survey, const struct program *program)
{
	AUTO(scan_deinit) struct scan scan = {.survey = survey, .program = program};

	survey->program = program;
	survey->findings = xcalloc(program->functions.count + 1, sizeof(*survey->findings));
	if (!slots_available(program) || !scan_landing_pads(&scan))
		return false;
	slots_read(&scan.slots, program);
	scan_symbols(&scan);
	vec_for_each (function, &program->functions)
		scan_function(&scan, function);
	scan_tables(&scan);
	scan_pointers(&scan);
	return true;
}

void
survey_deinit(struct survey *survey)
{
	free(survey->findings);
	survey->findings = NULL;
}

/* Whether the function, with the padding after it, owns the bytes below `end`. */
static bool
has_room(const struct image *image, const struct function *function, uint64_t end)
{
	const uint64_t padding = function->address + function->size;
	struct operands instruction = {.end = padding};

	if (end - function->address > function->extent)
		return false;
	if (end <= padding)
		return true;
	struct cursor code = code_at(image, padding, function->extent - function->size);
	while (instruction.end < end)
		if (!x86_next_operands(&code, padding, &instruction) ||
		    (instruction.role != ROLE_NOP && instruction.role != ROLE_TRAP))
			return false;
	return true;
}

enum obstacle
survey_entry(const struct survey *survey, const struct function *function, uint64_t *ret_address)
{
	const struct image *image = &survey->program->image;
	/* Indirect calls must still land on endbr64. */
	const unsigned offset = x86_starts_with_endbr(image_bytes_at(image, function->address))
					? X86_ENDBR_LENGTH
					: 0;
	const unsigned inside_jump = ((1U << ENTRY_JUMP_LENGTH) - 2) << offset;
	const uint64_t address = function->address + offset;

	if (!has_room(image, function, address + ENTRY_JUMP_LENGTH))
		return OBSTACLE_SHORT_ENTRY;
	if (survey_finding(survey, function)->entered & inside_jump)
		return OBSTACLE_TARGET_IN_ENTRY;
	/* The kernel writes a page at a time, and the writer may be killed in between. */
	if (address % PAGE_BYTES > PAGE_BYTES - ENTRY_JUMP_LENGTH)
		return OBSTACLE_ENTRY_ACROSS_PAGES;
	*ret_address = address;
	return OBSTACLE_NONE;
}
