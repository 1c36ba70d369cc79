/* One pass over every instruction, for where they begin and what they name. */
#include "elfrecover/analysis.h"
#include "elfrecover/shapes.h"
#include "lib/elf/lsda.h"

static void
refer(struct analysis *analysis, enum reference_kind kind, const struct field *field)
{
	vec_push(&analysis->references,
		 (struct reference){field->place, field->value, (uint8_t)kind, field->size});
}

static void
scan_branch(struct analysis *analysis, const struct part *part, enum flow flow,
	    const struct field *field)
{
	if (flow == FLOW_CALL)
		mark(analysis, MARK_CALLED, field->value);
	else if (field->value - part->address < part->size)
		mark(analysis, MARK_TARGET, field->value);
	else if (is_in_code(analysis, field->value))
		refer(analysis, flow == FLOW_JUMP ? REFERENCE_JUMP : REFERENCE_CONDITIONAL_JUMP,
		      field);
}

static void
scan_operand(struct analysis *analysis, const struct shape *shape, const struct field *field)
{
	const bool is_relative = field->kind == FIELD_RELATIVE;
	const uint8_t entry_size = shape->table_entry_size;

	if (field->kind == FIELD_IMMEDIATE && shape->kind == INSN_BITWISE)
		return;
	if (!is_relative && (image_is_pie(analysis->image) || field->value < analysis->span.start ||
			     field->value >= analysis->span.end))
		return;
	mark(analysis, MARK_NAMED, field->value);
	if (!is_relative)
		refer(analysis,
		      field->kind == FIELD_IMMEDIATE ? REFERENCE_IMMEDIATE : REFERENCE_DISPLACEMENT,
		      field);
	else if (is_in_code(analysis, field->value))
		refer(analysis,
		      shape->kind == INSN_LOAD_ADDRESS ? REFERENCE_ADDRESS : REFERENCE_ACCESS,
		      field);
	if (entry_size && field->kind != FIELD_IMMEDIATE && field->value % entry_size == 0 &&
	    is_constant_data(analysis, field->value) &&
	    is_in_code(analysis, table_entry(analysis, field->value, entry_size, field->value)))
		refer(analysis, is_relative ? REFERENCE_RELATIVE_TABLE : REFERENCE_ABSOLUTE_TABLE,
		      field);
}

static void
scan_instructions(struct analysis *analysis, struct shapes *shapes, struct part *part)
{
	const struct bytes code = image_range(analysis->image, part->address, part->size).bytes;
	enum flow last = FLOW_NEXT;

	for (size_t at = 0; at < code.size;) {
		const struct bytes rest = {code.data + at, code.size - at};
		const struct shape *const shape = shape_of(shapes, rest);
		const uint64_t address = part->address + at;

		if (!shape) {
			doubt(part, DOUBT_UNDECODABLE);
			at++;
			continue;
		}
		at += shape->length;
		mark(analysis, MARK_INSTRUCTION, address);
		if (shape->kind == INSN_NOP)
			continue;
		last = shape->flow;
		if (last == FLOW_INDIRECT_JUMP)
			part->jumps |= shape->has_register_source ? JUMPS_THROUGH_REGISTER
								  : JUMPS_THROUGH_MEMORY;
		if (!flow_goes_on(last) && at < code.size)
			mark(analysis, MARK_AFTER_BREAK, address + shape->length);
		for (size_t i = 0; i < shape->field_count; i++) {
			const struct field field = shape_field(shape, i, rest.data, address);

			if (field.kind == FIELD_BRANCH)
				scan_branch(analysis, part, last, &field);
			else
				scan_operand(analysis, shape, &field);
		}
	}
	part->runs_on = flow_goes_on(last) && !flow_is_call(last);
	if (part->runs_on)
		doubt(part, DOUBT_RUNS_ON);
}

static void
scan_landing_pads(struct analysis *analysis, struct part *part)
{
	const struct located_bytes table = {image_bytes_at(analysis->image, part->lsda),
					    part->lsda};
	AUTO(lsda_deinit) struct lsda lsda = {0};

	if (!lsda_parse(&lsda, table, part->address))
		doubt(part, DOUBT_UNDECODABLE);
	vec_for_each (pad, &lsda.landing_pads)
		if (pad->value - part->address < part->size)
			mark(analysis, MARK_TARGET, pad->value);
		else
			refer(analysis, REFERENCE_COLD_PATH,
			      &(struct field){part->address, pad->value});
}

void
scan_code(struct analysis *analysis)
{
	AUTO_FREE struct shapes *shapes = xcalloc(1, sizeof(*shapes));

	vec_for_each (part, &analysis->parts) {
		release_pages_before(analysis, part);
		scan_instructions(analysis, shapes, part);
		if (part->lsda)
			scan_landing_pads(analysis, part);
	}
}
