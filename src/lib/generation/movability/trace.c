#include "lib/generation/movability/trace.h"

enum { MOST_HOLDERS = 1 << 18, RED_ZONE = 128, LARGEST_FRAME = 1 << 24 };

void
trace_deinit(struct trace *trace)
{
	table_deinit(&trace->holders);
	vec_deinit(&trace->pending);
}

void
trace_holder(struct trace *trace, struct holder holder)
{
	if (trace->holders.count < MOST_HOLDERS)
		table_get(&trace->holders, struct holder, &holder);
	else
		trace->is_incomplete = true;
}

void
trace_registers(struct trace *trace, uint64_t address, unsigned registers, uint8_t tag)
{
	for (int8_t reg = 0; registers >> reg; reg++)
		if (registers >> reg & 1)
			trace_holder(trace, (struct holder){address, .reg = reg, .tag = tag});
}

static bool
decode_step(const struct trace *trace, uint64_t address, struct usage *step)
{
	const struct bytes code = image_bytes_at(&trace->scan->program->image, address);

	return insn_data_flow(code, &step->flow) &&
	       insn_decode_operands(code, address, &step->line.instruction, &step->line.operands);
}

bool
trace_result(struct trace *trace, uint64_t site, uint8_t tag, struct usage *ret)
{
	if (!decode_step(trace, site, ret))
		return false;
	trace_registers(trace, instruction_end(&ret->line.instruction), ret->flow.writes, tag);
	return true;
}

static void
report(struct trace *trace, struct usage *step, enum usage_kind kind)
{
	step->kind = kind;
	vec_push(&trace->pending, *step);
}

static void
store(struct trace *trace, const struct function *function, struct usage *step)
{
	const bool is_pushed = step->flow.value == VALUE_PUSHED;
	const struct holder slot = {
		.address = instruction_end(&step->line.instruction),
		.offset = is_pushed ? 0 : step->line.operands.displacement,
		.reg = (int8_t)(is_pushed ? STACK_POINTER : step->line.operands.base),
		.is_slot = true,
		.tag = step->holder.tag,
	};
	const bool is_in_frame =
		slot.reg == STACK_POINTER ||
		(slot.reg == FRAME_POINTER && traits_of(trace->scan, function)->has_frame_pointer);

	if (is_in_frame)
		trace_holder(trace, slot);
	/* What is pushed may be an argument. */
	report(trace, step, is_in_frame && !is_pushed ? USAGE_SPILLED : USAGE_STORED);
}

static void
use_value(struct trace *trace, const struct function *function, struct usage *step)
{
	const struct data_flow *flow = &step->flow;

	if (step->line.instruction.flow != FLOW_NEXT)
		report(trace, step, USAGE_JUMPED_TO);
	else if (flow->value == VALUE_PUSHED || (flow->value == VALUE_COPIED && flow->stores))
		store(trace, function, step);
	else if (flow->value == VALUE_COPIED || flow->value == VALUE_POPPED)
		trace_registers(trace, instruction_end(&step->line.instruction), flow->writes,
				step->holder.tag);
	else if (flow->value != VALUE_KEPT)
		report(trace, step, USAGE_COMPUTED);
}

/* These return whether the value is still there afterwards. */
static bool
step_register(struct trace *trace, const struct function *function, struct usage *step)
{
	const unsigned mask = 1U << step->holder.reg;

	if (step->flow.addresses & mask)
		report(trace, step,
		       step->line.instruction.kind == INSN_LOAD_ADDRESS ? USAGE_COMPUTED
									: USAGE_DEREFERENCED);
	if (step->flow.reads & mask)
		use_value(trace, function, step);
	if (step->line.instruction.flow == FLOW_RETURN)
		report(trace, step, USAGE_RETURNED);
	return !(step->flow.overwrites & mask);
}

static bool
step_slot(struct trace *trace, const struct function *function, struct usage *step)
{
	struct holder *holder = &step->holder;
	const struct operands *operands = &step->line.operands;
	const bool is_named =
		operands->base == holder->reg && operands->displacement == holder->offset;
	const bool is_popped =
		holder->reg == STACK_POINTER && !holder->offset &&
		(step->flow.value == VALUE_POPPED || step->line.instruction.flow == FLOW_RETURN);

	if (is_popped || (is_named && step->flow.loads))
		use_value(trace, function, step);
	if (is_popped || (is_named && step->flow.stores && step->flow.value != VALUE_KEPT))
		return false;
	if (holder->reg != STACK_POINTER)
		return !(step->flow.writes >> holder->reg & 1);

	const int64_t offset = (int64_t)holder->offset + operands->stack_growth;
	holder->offset = (int32_t)offset;
	return offset >= -RED_ZONE && offset < LARGEST_FRAME;
}

static void
go_to(struct trace *trace, struct holder holder, uint64_t address)
{
	holder.address = address;
	trace_holder(trace, holder);
}

static void
pass(struct trace *trace, struct usage *step)
{
	if (!step->holder.is_slot && !step->holder.is_stale &&
	    (ARGUMENT_REGISTERS >> step->holder.reg & 1))
		report(trace, step, USAGE_PASSED);
}

/* A compiler that knows the callee may keep a value in any register but the result's. */
static void
follow_call(struct trace *trace, const struct function *function, struct usage *step)
{
	const struct instruction *call = &step->line.instruction;
	const struct function *callee = function_by_address(trace->scan->program, call->target);

	pass(trace, step);
	if ((callee && !traits_of(trace->scan, callee)->may_return) ||
	    !is_label(function, instruction_end(call)) ||
	    (!step->holder.is_slot && step->holder.reg == RESULT_REGISTER))
		return;
	step->holder.is_stale = true;
	go_to(trace, step->holder, instruction_end(call));
}

static void
follow_branch(struct trace *trace, const struct function *function, struct usage *step)
{
	const uint64_t target = step->line.instruction.target;
	const struct function *callee = function_by_address(trace->scan->program, target);

	if (callee && callee != function && !function_is_fragment(callee))
		pass(trace, step);
	else
		go_to(trace, step->holder, target);
}

static void
follow_goto(struct trace *trace, struct holder holder, const struct function *function)
{
	const struct place *const labels = trace->scan->labels.items;
	const size_t count = trace->scan->labels.count;

	holder.is_stale = true;
	for (size_t i = count_up_to(labels, count, address, function->address);
	     i < count && is_label(function, labels[i].address); i++)
		go_to(trace, holder, labels[i].address);
}

static void
advance(struct trace *trace, struct holder holder)
{
	const struct program *program = trace->scan->program;
	const struct function *function = function_containing(program, holder.address);
	struct usage step = {.holder = holder};
	const struct instruction *instruction = &step.line.instruction;

	if (!function || !decode_step(trace, holder.address, &step)) {
		trace->is_incomplete = true;
		return;
	}
	if (!(holder.is_slot ? step_slot : step_register)(trace, function, &step))
		return;
	if (flow_is_call(instruction->flow)) {
		follow_call(trace, function, &step);
		return;
	}
	if (instruction->target)
		follow_branch(trace, function, &step);
	/* A value that is jumped to has served its purpose. */
	if (instruction->flow == FLOW_INDIRECT_JUMP &&
	    (holder.is_slot || step.line.operands.source != holder.reg))
		follow_goto(trace, step.holder, function);
	if (flow_goes_on(instruction->flow))
		go_to(trace, step.holder, instruction_end(instruction));
}

bool
trace_next(struct trace *trace, struct usage *ret)
{
	while (!trace->pending.count && trace->next < trace->holders.count)
		advance(trace, table_entries(&trace->holders, struct holder)[trace->next++]);
	if (!trace->pending.count)
		return false;
	*ret = trace->pending.items[--trace->pending.count];
	return true;
}
