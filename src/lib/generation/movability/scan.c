/* The one pass over all of the code, and the order of the others. */
#include "lib/elf/eh_frame.h"
#include "lib/elf/recovery_note.h"
#include "lib/generation/movability/passes.h"
#include "lib/generation/movability/return_slot.h"

enum { LARGEST_CODE = 1 << 30 };

static const char never_return[] =
	"abort exit _exit __stack_chk_fail __assert_fail __cxa_throw __cxa_rethrow _Unwind_Resume "
	"longjmp _longjmp siglongjmp __longjmp_chk pthread_exit _ZSt9terminatev ";

struct function_scan {
	struct scan *scan;
	const struct function *function;
	struct listing listing;
};

static bool
names_an_address(const struct scan *scan, const struct field *field)
{
	if (field->kind == FIELD_BRANCH || field->kind == FIELD_RELATIVE)
		return true;

	const struct slots *slots = &scan->movability->slots;
	const size_t count =
		count_up_to(slots->in_code.items, slots->in_code.count, place, field->place);
	return count && slots->in_code.items[count - 1].place == field->place;
}

static void
add_edge(const struct function_scan *within, const struct instruction *instruction, uint64_t target)
{
	struct scan *scan = within->scan;
	const enum edge_kind kind = flow_is_call(instruction->flow)  ? EDGE_CALL
				    : instruction->flow != FLOW_NEXT ? EDGE_JUMP
								     : EDGE_MENTION;
	const uint64_t offset = instruction->address - within->function->address;

	vec_push(&scan->edges,
		 (struct code_edge){target,
				    (uint32_t)(within->function - scan->program->functions.items),
				    offset & (LARGEST_CODE - 1), kind});
}

static void
scan_branch(const struct function_scan *within, const struct instruction *instruction,
	    uint64_t address)
{
	struct scan *scan = within->scan;
	const struct function *target = scan_enter(scan, within->function, address);

	if (target != within->function) {
		traits_of(scan, within->function)->may_return |= instruction->flow != FLOW_CALL;
		add_edge(within, instruction, target && target->symbol ? target->address : address);
	} else if (instruction->flow == FLOW_CALL && is_label(target, address)) {
		/* It pushes an address that the code may use. */
		movability_leave(scan->movability, target, OBSTACLE_COMPUTED_GOTO);
	} else if (instruction->flow == FLOW_CALL) {
		add_edge(within, instruction, address);
	}
}

/* Code takes an address, or a word holds it. */
static void
note_pointer(struct scan *scan, const struct function *target, uint64_t address)
{
	if (is_label(target, address) && target->symbol)
		movability_leave(scan->movability, target, OBSTACLE_COMPUTED_GOTO);
	else if (target)
		facts_of(scan->movability, target)->is_pointed_to = true;
}

static void
scan_operand(const struct function_scan *within, const struct listed_instruction *line,
	     const struct field *field)
{
	struct scan *scan = within->scan;
	const struct function *target = scan_enter(scan, within->function, field->value);
	struct use use = {field->value, within->function, line->instruction.address, USE_OTHER};

	note_pointer(scan, target, field->value);
	if (target)
		return;
	if (field->kind == FIELD_DISPLACEMENT && listing_dispatches(&within->listing, line))
		use.kind = USE_DISPATCH;
	else if (field->kind == FIELD_RELATIVE && line->instruction.kind == INSN_LOAD_ADDRESS)
		use.kind = listing_consumes_address(&within->listing, line) ? USE_BRIEF_ADDRESS
									    : USE_HELD_ADDRESS;
	vec_push(&scan->uses, use);
}

static void
scan_fields(const struct function_scan *within, const struct listed_instruction *line)
{
	const struct image *image = &within->scan->program->image;

	vec_for_each (field, &line->operands.fields) {
		if (field->kind == FIELD_BRANCH) {
			scan_branch(within, &line->instruction, field->value);
			continue;
		}
		if (names_an_address(within->scan, field))
			scan_operand(within, line, field);
		if (field->kind == FIELD_RELATIVE ||
		    (!image_is_pie(image) && image_segment_containing(image, field->value)))
			add_edge(within, &line->instruction, field->value);
	}
}

static void
scan_indirect(const struct function_scan *within, const struct listed_instruction *line)
{
	struct traits *traits = traits_of(within->scan, within->function);
	const struct field *word = line->operands.fields.items;

	if (word->kind != FIELD_RELATIVE ||
	    !address_is_in_got(&within->scan->program->image, word->value)) {
		add_edge(within, &line->instruction, ANY_FUNCTION);
		traits->jumps_indirectly |= line->instruction.flow == FLOW_INDIRECT_JUMP;
	}
	if (line->instruction.flow == FLOW_INDIRECT_JUMP) {
		traits->may_return = true;
		traits->has_split_dispatch |= listing_splits_dispatch(&within->listing, line);
	}
}

static void
scan_line(const struct function_scan *within, const struct listed_instruction *line)
{
	struct scan *scan = within->scan;
	const struct function *function = within->function;
	const struct instruction *instruction = &line->instruction;
	const uint64_t offset = instruction->address - scan->code.start;
	struct traits *traits = traits_of(scan, function);

	scan->starts[offset / 8] |= (uint8_t)(1U << offset % 8);
	scan_fields(within, line);
	if (instruction->flow == FLOW_INDIRECT_CALL || instruction->flow == FLOW_INDIRECT_JUMP)
		scan_indirect(within, line);
	traits->may_return |= instruction->flow == FLOW_RETURN;
	traits->may_pass_rtld_next |= listing_passes_minus_one(&within->listing, line);
	if (instruction->kind == INSN_BEGIN_TRANSACTION)
		facts_of(scan->movability, function)->begins_transaction = true;
	/* An interrupted system call resumes at its own instruction. */
	if (instruction->kind == INSN_SYSTEM_CALL)
		scan_enter(scan, function, instruction->address);
	if (instruction->kind == INSN_SYSTEM_CALL || flow_is_call(instruction->flow))
		scan_enter(scan, function, instruction_end(instruction));
}

static void
scan_function(struct function_scan *within, const struct function *function)
{
	struct scan *scan = within->scan;
	const struct cursor code =
		image_range(&scan->program->image, function->address, function->size);
	enum flow last = FLOW_NEXT;
	uint64_t last_target = 0;

	within->function = function;
	if (!listing_read(&within->listing, code.bytes, function->address) || code.bad)
		movability_leave(scan->movability, function, OBSTACLE_UNDECODABLE);
	vec_for_each (line, &within->listing) {
		const struct instruction *instruction = &line->instruction;

		scan_line(within, line);
		/* glibc jumps over a lock prefix while the process has only one thread. */
		if (last_target > instruction->address &&
		    last_target < instruction_end(instruction))
			movability_leave(scan->movability, function, OBSTACLE_SKIPPED_PREFIX);
		last_target = instruction->target;
		if (instruction->kind != INSN_NOP)
			last = instruction->flow;
	}
	if (last == FLOW_NEXT || last == FLOW_CONDITIONAL) {
		movability_leave(scan->movability, function, OBSTACLE_RUNS_ON);
		traits_of(scan, function)->may_return = true;
	}
	if (!function->symbol && name_is_among(function->name, never_return))
		traits_of(scan, function)->may_return = false;
	find_return_slots(scan, function, &within->listing);
}

static bool
scan_code(struct scan *scan)
{
	const struct program *program = scan->program;
	struct function_scan within = {.scan = scan};

	if (program->functions.count)
		scan->code = (struct address_range){program->functions.items[0].address,
						    vec_last(&program->functions).address +
							    vec_last(&program->functions).size};
	if (scan->code.end < scan->code.start || scan->code.end - scan->code.start >= LARGEST_CODE)
		return fail_as(FAILURE_UNSUPPORTED, "%s: its code spans more than %d MiB",
			       program->image.path, LARGEST_CODE >> 20);
	scan->starts = xcalloc((scan->code.end - scan->code.start) / 8 + 1, 1);
	vec_for_each (function, &program->functions)
		scan_function(&within, function);
	listing_deinit(&within.listing);
	return true;
}

static void
scan_symbols(struct scan *scan)
{
	const struct program *program = scan->program;

	for (size_t i = 0; i < program->symbols.count; i++) {
		const struct symbol *symbol = &program->symbols.items[i];

		if (symbol_is_in_code(program, symbol))
			scan_enter(scan, NULL, symbol->address);
		else if (symbol->type == STT_OBJECT && symbol->size)
			vec_push(&scan->uses, (struct use){symbol->address});
	}
}

/* Another file may hold the address of whatever this one exports. */
static void
scan_exports(struct scan *scan)
{
	const struct image *image = &scan->program->image;
	const struct section *table = image_section_by_type(image, SHT_DYNSYM);

	for (size_t i = 0; table && i < table->bytes.size / sizeof(Elf64_Sym); i++) {
		const struct symbol symbol = symbol_in_table(image, table, i);
		const struct function *function = symbol_is_in_code(scan->program, &symbol)
							  ? scan_enter(scan, NULL, symbol.address)
							  : NULL;

		if (is_label(function, symbol.address) && !symbol_is_function(&symbol))
			movability_leave(scan->movability, function, OBSTACLE_PC_TABLE);
	}
}

static bool
scan_recovery_note(struct scan *scan)
{
	AUTO(recovery_note_deinit) struct recovery_note note = {0};

	if (!recovery_note_read(&note, &scan->program->image))
		return false;
	scan->is_recovered = note.is_recovered;
	vec_for_each (doubted, &note.doubted) {
		const struct function *function =
			function_containing(scan->program, doubted->address);

		if (function)
			movability_leave(scan->movability, function, OBSTACLE_NOT_RECOVERED);
	}
	vec_for_each (address, &note.ways_in)
		scan_enter(scan, NULL, *address);
	return true;
}

/* Code whose symbol was discarded cannot move, but it may still lead into code that can. */
static void
scan_nameless(struct scan *scan, const struct eh_function *described)
{
	const uint64_t start = described->start.value;
	AUTO(listing_deinit) struct listing listing = {0};

	listing_read(&listing, image_range(&scan->program->image, start, described->size).bytes,
		     start);
	vec_for_each (line, &listing) {
		vec_for_each (field, &line->operands.fields) {
			const struct function *target =
				names_an_address(scan, field) ? scan_enter(scan, NULL, field->value)
							      : NULL;

			if (field->kind != FIELD_BRANCH)
				note_pointer(scan, target, field->value);
		}
	}
}

static bool
scan_unwind_entries(struct scan *scan)
{
	const struct image *image = &scan->program->image;
	AUTO(eh_frame_deinit) struct eh_frame frame = {0};

	if (!eh_frame_read(&frame, image))
		return false;
	vec_for_each (described, &frame.functions) {
		const struct function *function =
			function_containing(scan->program, described->start.value);
		AUTO(lsda_deinit) struct lsda lsda = {0};

		if (!function || described->start.value - function->address >= function->size)
			scan_nameless(scan, described);
		if (!function || !described->lsda.value)
			continue;
		if (!lsda_read(&lsda, image, described))
			movability_leave(scan->movability, function, OBSTACLE_UNDECODABLE);
		vec_for_each (pad, &lsda.landing_pads) {
			scan_enter(scan, function, pad->value);
			vec_push(&scan->labels, (struct place){pad->value});
		}
	}
	return true;
}

static void
scan_pointers(struct scan *scan)
{
	const struct slots *slots = &scan->movability->slots;

	vec_for_each (slot, &slots->in_code)
		if (slot->code)
			note_pointer(scan, function_containing(scan->program, slot->code),
				     slot->code);
	vec_for_each (slot, &slots->in_data) {
		const struct function *function = function_by_address(scan->program, slot->code);

		if (function && slot->in_vtable)
			facts_of(scan->movability, function)->is_in_vtable = true;
		else
			note_pointer(scan, function, slot->code);
	}
}

static void
scan_deinit(struct scan *scan)
{
	free(scan->traits);
	free(scan->starts);
	vec_deinit(&scan->uses);
	vec_deinit(&scan->edges);
	vec_deinit(&scan->bindings);
	vec_deinit(&scan->labels);
	vec_deinit(&scan->return_slots);
}

bool
movability_init(struct movability *movability, const struct program *program)
{
	AUTO(scan_deinit) struct scan scan = {.movability = movability, .program = program};

	*movability = (struct movability){.program = program};
	movability->facts = xcalloc(program->functions.count + 1, sizeof(*movability->facts));
	scan.traits = xcalloc(program->functions.count + 1, sizeof(*scan.traits));
	if (!slots_available(program) || !scan_recovery_note(&scan))
		return false;
	slots_read(&movability->slots, program);
	if (!scan_unwind_entries(&scan) || !scan_code(&scan))
		return false;
	read_bindings(&scan);
	scan_symbols(&scan);
	scan_exports(&scan);
	scan_pointers(&scan);
	leave_listed_code(&scan);
	scan_tables(&scan);
	if (scan.is_recovered)
		search_for_tables(&scan);
	leave_observed_callers(&scan);
	return true;
}
