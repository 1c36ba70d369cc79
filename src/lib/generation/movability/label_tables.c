/*
 * Computed goto.  A swap points the table of labels at the new code, so that even a frame that
 * never returns changes layouts at its next goto.  That is unobservable only if the program does
 * nothing with those values but jump to them.  One that stores them may compare them later.
 */
#include "lib/generation/movability/passes.h"
#include "lib/generation/movability/trace.h"

enum { TAG_TABLE, TAG_LABEL };

/* The instruction reads an entry. */
static bool
follow_entry(struct trace *trace, const struct listed_instruction *line,
	     const struct data_flow *flow)
{
	if (line->instruction.flow == FLOW_INDIRECT_JUMP)
		return true;
	trace_registers(trace, instruction_end(&line->instruction), flow->writes, TAG_LABEL);
	return flow->value == VALUE_COPIED && flow->loads;
}

static bool
follow_use(struct trace *trace, const struct use *use)
{
	const struct bytes code = image_bytes_at(&trace->scan->program->image, use->site);
	struct data_flow flow;
	struct listed_instruction line;

	if (!insn_decode_operands(code, use->site, &line.instruction, &line.operands) ||
	    !insn_data_flow(code, &flow))
		return false;
	if (flow.loads)
		return follow_entry(trace, &line, &flow);
	trace_registers(trace, instruction_end(&line.instruction), flow.writes, TAG_TABLE);
	return flow.writes &&
	       (line.instruction.kind == INSN_LOAD_ADDRESS || line.instruction.kind == INSN_MOVE);
}

static bool
is_harmless(struct trace *trace, const struct usage *usage)
{
	const bool is_table = usage->holder.tag == TAG_TABLE;

	switch (usage->kind) {
	case USAGE_DEREFERENCED:
		return is_table && follow_entry(trace, &usage->line, &usage->flow);
	case USAGE_JUMPED_TO:
		return !is_table && usage->line.instruction.flow == FLOW_INDIRECT_JUMP;
	case USAGE_COMPUTED:
		trace_registers(trace, instruction_end(&usage->line.instruction),
				usage->flow.writes, TAG_TABLE);
		return is_table && usage->flow.value == VALUE_ADDED && !usage->flow.stores;
	default:
		return usage_is_idle(usage);
	}
}

bool
labels_stay_private(const struct scan *scan, struct address_range table, const struct use *first,
		    const struct use *end)
{
	AUTO(trace_deinit) struct trace trace = {.scan = scan};
	bool is_used = false;

	vec_for_each (binding, &scan->bindings)
		if (binding->value >= table.start && binding->value < table.end)
			return false;
	for (const struct use *use = first; use < end; use++) {
		if (use->user && !follow_use(&trace, use))
			return false;
		is_used |= use->user != NULL;
	}
	for (struct usage usage; trace_next(&trace, &usage);)
		if (!is_harmless(&trace, &usage))
			return false;
	return is_used && !trace.is_incomplete;
}
