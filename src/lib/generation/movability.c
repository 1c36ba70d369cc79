/*
 * Nothing in a binary says "computed goto".  Its sign is that a label's address becomes a value:
 * an instruction takes it, or it lies in a table that is used for more than a switch's jump.
 */
#include "lib/generation/movability.h"

#include "lib/arch/arch.h"
#include "lib/arch/listing.h"
#include "lib/elf/eh_frame.h"
#include "lib/elf/recovery_note.h"

/* A reference to data.  The next one above tells where a table ends at the latest. */
struct use {
	uint64_t address;
	const struct function *user; /* NULL for a symbol */
	enum { USE_OTHER, USE_DISPATCH, USE_BRIEF_ADDRESS, USE_HELD_ADDRESS } kind;
};

struct scan {
	struct movability *movability;
	const struct program *program;
	struct listing listing;
	VEC(struct use) uses;
};

void
movability_leave(struct movability *movability, const struct function *function,
		 enum obstacle obstacle)
{
	struct function_facts *facts = facts_of(movability, function);

	if (!facts->obstacle)
		facts->obstacle = obstacle;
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
		facts_of(scan->movability, function)->entered |=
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
	const struct slot *const slots = scan->movability->slots.in_code.items;
	const size_t count =
		count_up_to(slots, scan->movability->slots.in_code.count, place, field->place);
	return count && slots[count - 1].place == field->place;
}

static void
scan_field(struct scan *scan, const struct function *function, const struct line *line,
	   const struct field *field)
{
	const struct function *target = enter(scan, function, field->value);
	struct use use = {field->value, function, USE_OTHER};

	if (field->kind == FIELD_BRANCH) {
		/* A call to a label of its own function pushes an address that the code may use. */
		if (line->instruction.flow == FLOW_CALL && target == function &&
		    is_label(target, field->value))
			movability_leave(scan->movability, target, OBSTACLE_COMPUTED_GOTO);
	} else if (is_label(target, field->value)) {
		movability_leave(scan->movability, target, OBSTACLE_COMPUTED_GOTO);
	} else if (target) {
		facts_of(scan->movability, target)->is_pointed_to = true;
	} else {
		if (field->kind == FIELD_DISPLACEMENT && listing_dispatches(&scan->listing, line))
			use.kind = USE_DISPATCH;
		else if (field->kind == FIELD_RELATIVE &&
			 line->instruction.kind == INSN_LOAD_ADDRESS)
			use.kind = listing_consumes_address(&scan->listing, line)
					   ? USE_BRIEF_ADDRESS
					   : USE_HELD_ADDRESS;
		vec_push(&scan->uses, use);
	}
}

static void
scan_function(struct scan *scan, const struct function *function)
{
	const struct cursor code =
		image_range(&scan->program->image, function->address, function->size);
	enum flow last = FLOW_NEXT;
	uint64_t last_target = 0;

	if (!listing_read(&scan->listing, code.bytes, function->address) || code.bad)
		movability_leave(scan->movability, function, OBSTACLE_UNDECODABLE);
	vec_for_each (line, &scan->listing) {
		const struct instruction *instruction = &line->instruction;

		vec_for_each (field, &line->operands.fields)
			if (names_an_address(scan, field))
				scan_field(scan, function, line, field);
		if (instruction->kind == INSN_BEGIN_TRANSACTION)
			movability_leave(scan->movability, function, OBSTACLE_TRANSACTION);
		/* glibc jumps over a lock prefix while the process has only one thread. */
		if (last_target > instruction->address &&
		    last_target < instruction_end(instruction))
			movability_leave(scan->movability, function, OBSTACLE_SKIPPED_PREFIX);
		last_target = instruction->target;
		/* An interrupted system call resumes at its own instruction. */
		if (instruction->kind == INSN_SYSTEM_CALL)
			enter(scan, function, instruction->address);
		if (instruction->kind == INSN_SYSTEM_CALL || flow_is_call(instruction->flow))
			enter(scan, function, instruction_end(instruction));
		if (instruction->kind != INSN_NOP)
			last = instruction->flow;
	}
	if (last == FLOW_NEXT || last == FLOW_CONDITIONAL)
		movability_leave(scan->movability, function, OBSTACLE_RUNS_ON);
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
scan_recovery_note(struct scan *scan)
{
	AUTO(recovery_note_deinit) struct recovery_note note = {0};

	if (!recovery_note_read(&note, &scan->program->image))
		return false;
	vec_for_each (doubted, &note.doubted) {
		const struct function *function =
			function_containing(scan->program, doubted->address);

		if (function)
			movability_leave(scan->movability, function, OBSTACLE_NOT_RECOVERED);
	}
	vec_for_each (address, &note.ways_in)
		enter(scan, NULL, *address);
	return true;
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
			movability_leave(scan->movability, function, OBSTACLE_UNDECODABLE);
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
		facts_of(scan->movability, use->user)->holds_table = true;
		facts_of(scan->movability, target)->holds_table = true;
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
		movability_leave(scan->movability, target, OBSTACLE_COMPUTED_GOTO);
}

static void
scan_tables(struct scan *scan)
{
	vec_reserve(&scan->uses, 1);
	vec_sort(&scan->uses, compare_uses);

	const struct use *const last = scan->uses.items + scan->uses.count;
	struct table_uses uses = {scan->uses.items, scan->uses.items};

	vec_for_each (slot, &scan->movability->slots.in_data) {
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
		facts_of(scan->movability, function)->is_in_vtable = true;
	else if (function)
		facts_of(scan->movability, function)->is_pointed_to = true;
}

static void
scan_pointers(struct scan *scan)
{
	vec_for_each (slot, &scan->movability->slots.in_code)
		note_pointer(scan, slot);
	vec_for_each (slot, &scan->movability->slots.in_data)
		note_pointer(scan, slot);
}

static void
scan_deinit(struct scan *scan)
{
	listing_deinit(&scan->listing);
	vec_deinit(&scan->uses);
}

bool
movability_init(struct movability *movability, const struct program *program)
{
	AUTO(scan_deinit) struct scan scan = {.movability = movability, .program = program};

	*movability = (struct movability){.program = program};
	movability->facts = xcalloc(program->functions.count + 1, sizeof(*movability->facts));
	if (!slots_available(program) || !scan_recovery_note(&scan) || !scan_landing_pads(&scan))
		return false;
	slots_read(&movability->slots, program);
	scan_symbols(&scan);
	vec_for_each (function, &program->functions)
		scan_function(&scan, function);
	scan_tables(&scan);
	scan_pointers(&scan);
	return true;
}

void
movability_deinit(struct movability *movability)
{
	slots_deinit(&movability->slots);
	free(movability->facts);
	movability->facts = NULL;
}

/* Whether the function, with the padding after it, owns the bytes below `end`. */
static bool
has_room(const struct image *image, const struct function *function, uint64_t end)
{
	struct instruction filler;

	if (end - function->address > function->extent)
		return false;
	for (uint64_t at = function->address + function->size; at < end; at += filler.length)
		if (!insn_decode(
			    image_range(image, at, function->address + function->extent - at).bytes,
			    at, &filler) ||
		    (filler.kind != INSN_NOP && filler.flow != FLOW_TRAP))
			return false;
	return true;
}

enum obstacle
movability_entry(const struct movability *movability, const struct function *function,
		 uint64_t *ret_address)
{
	const struct image *image = &movability->program->image;
	const size_t offset = entry_marker_length(image_bytes_at(image, function->address));
	const unsigned inside_jump = ((1U << ENTRY_JUMP_LENGTH) - 2) << offset;
	const uint64_t address = function->address + offset;

	if (!has_room(image, function, address + ENTRY_JUMP_LENGTH))
		return OBSTACLE_SHORT_ENTRY;
	if (facts_of(movability, function)->entered & inside_jump)
		return OBSTACLE_TARGET_IN_ENTRY;
	/* The kernel writes a page at a time, and the writer may be killed in between. */
	if (address % PAGE_BYTES > PAGE_BYTES - ENTRY_JUMP_LENGTH)
		return OBSTACLE_ENTRY_ACROSS_PAGES;
	*ret_address = address;
	return OBSTACLE_NONE;
}
