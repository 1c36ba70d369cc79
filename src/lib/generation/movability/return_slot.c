#include "lib/generation/movability/return_slot.h"

#include "lib/generation/movability/trace.h"

/* The depth of the stack below the return address; INT32_MIN is STACK_GROWTH_UNKNOWN. */
enum { DEPTH_UNKNOWN = INT32_MIN, DEPTH_UNSET = INT32_MAX, WORD = sizeof(uint64_t) };

/* A tag holds how many calls deep the value has been passed, and this. */
enum { TAG_ADJUSTED = 0x80, DEEPEST_CALL = 3 };

/* Only a few lines of assembly return a value in any register that they like. */
enum { LONGEST_THUNK = 16 };

struct sweep {
	int32_t depth;
	int32_t body_depth; /* at the last call or branch, for code that no branch seen leads to */
	int32_t *depths;    /* by offset in the function: from the branches that lead there */
	int32_t switch_depth; /* at the last indirect jump with a frame, which says it better */
	bool has_frame, has_pushed;
};

static int32_t
deepen(int32_t depth, int32_t growth)
{
	const int64_t sum = (int64_t)depth + growth;

	return depth == DEPTH_UNKNOWN || sum < -WORD || sum >= DEPTH_UNSET ? DEPTH_UNKNOWN
									   : (int32_t)sum;
}

static void
sweep_past(struct sweep *sweep, const struct function *function,
	   const struct listed_instruction *line)
{
	const struct instruction *instruction = &line->instruction;
	const bool stays = is_label(function, instruction->target);

	if (line->operands.source == STACK_POINTER && line->operands.destination == FRAME_POINTER)
		sweep->has_frame |= sweep->depth == WORD || sweep->depth == DEPTH_UNKNOWN;
	sweep->depth = deepen(sweep->depth, line->operands.stack_growth);
	if (stays && instruction->flow != FLOW_CALL)
		sweep->depths[instruction->target - function->address] = sweep->depth;
	sweep->has_pushed |= sweep->depth != 0;
	if (instruction->flow == FLOW_INDIRECT_JUMP && sweep->depth)
		sweep->switch_depth = sweep->depth;
	if (stays || flow_is_call(instruction->flow))
		sweep->body_depth = sweep->depth;
	else if (!flow_goes_on(instruction->flow) && !sweep->depth)
		sweep->depth = sweep->switch_depth ?: sweep->body_depth;
}

/* One pass in the order of addresses, since it runs over all of the program. */
void
find_return_slots(struct scan *scan, const struct function *function, const struct listing *listing)
{
	AUTO_FREE int32_t *depths = xreallocarray(NULL, function->size, sizeof(*depths));
	struct sweep sweep = {.depths = depths};

	if (function_is_fragment(function))
		return;
	vec_for_each (line, listing)
		depths[line->instruction.address - function->address] = DEPTH_UNSET;
	vec_for_each (line, listing) {
		const struct operands *operands = &line->operands;
		const uint64_t site = line->instruction.address;

		if (depths[site - function->address] != DEPTH_UNSET)
			sweep.depth = depths[site - function->address];
		if ((operands->base == STACK_POINTER && operands->displacement == sweep.depth) ||
		    (operands->base == FRAME_POINTER && operands->displacement == WORD &&
		     sweep.has_frame))
			vec_push(
				&scan->return_slots,
				(struct return_slot){site, operands->displacement, operands->base});
		else if (!sweep.has_pushed && operands->stack_growth == -WORD)
			vec_push(&scan->return_slots, (struct return_slot){site, 0, STACK_POINTER});
		sweep_past(&sweep, function, line);
	}
	traits_of(scan, function)->has_frame_pointer = sweep.has_frame;
}

static size_t
slots_below(const struct scan *scan, uint64_t address)
{
	return count_up_to(scan->return_slots.items, scan->return_slots.count, site, address - 1);
}

bool
reads_return_address(const struct scan *scan, const struct function *function)
{
	return slots_below(scan, function->address) <
	       slots_below(scan, function->address + function->size);
}

static bool
names_return_slot(const struct scan *scan, uint64_t site)
{
	return slots_below(scan, site) < slots_below(scan, site + 1);
}

/* Returns whether the callee is known to read through its arguments. */
static bool
follow_argument(struct trace *trace, const struct usage *usage)
{
	static const char readers[] = "memcpy memmove memcmp strlen strcmp strncmp strcpy ";
	const struct function *callee =
		function_by_address(trace->scan->program, usage->line.instruction.target);

	if (!callee)
		return false;
	if (callee->symbol && (usage->holder.tag & ~TAG_ADJUSTED) < DEEPEST_CALL)
		trace_registers(trace, callee->address, 1U << usage->holder.reg,
				(uint8_t)(usage->holder.tag + 1));
	return name_is_among(callee->name, readers);
}

static bool
is_use(struct trace *trace, const struct usage *usage)
{
	const bool is_adjusted = usage->holder.tag & TAG_ADJUSTED;
	const bool is_written_back =
		usage->flow.stores && names_return_slot(trace->scan, usage->holder.address);

	switch (usage->kind) {
	case USAGE_DEREFERENCED:
		return true;
	case USAGE_JUMPED_TO:
		return is_adjusted;
	case USAGE_SPILLED:
		return is_adjusted && is_written_back;
	case USAGE_COMPUTED:
		if (usage->flow.value != VALUE_ADDED)
			return false;
		trace_registers(trace, instruction_end(&usage->line.instruction),
				usage->flow.writes, usage->holder.tag | TAG_ADJUSTED);
		return is_written_back;
	case USAGE_PASSED:
		return follow_argument(trace, usage);
	default:
		return false;
	}
}

static struct return_use
follow(struct trace *trace)
{
	struct return_use result = {0};

	for (struct usage usage; !result.is_used && trace_next(trace, &usage);) {
		result.is_used = is_use(trace, &usage);
		if (usage.kind == USAGE_RETURNED && !usage.holder.is_stale &&
		    !(usage.holder.tag & ~TAG_ADJUSTED))
			result.returned_in |= (uint16_t)(1U << usage.holder.reg);
	}
	return result;
}

struct return_use
return_use_of(const struct scan *scan, const struct function *function)
{
	AUTO(trace_deinit) struct trace trace = {.scan = scan};
	const size_t end = slots_below(scan, function->address + function->size);

	for (size_t i = slots_below(scan, function->address); i < end; i++) {
		const struct return_slot *slot = &scan->return_slots.items[i];

		trace_holder(&trace, (struct holder){slot->site, slot->offset, slot->base, true});
	}

	struct return_use result = follow(&trace);
	if (function->size > LONGEST_THUNK)
		result.returned_in &= 1U << RESULT_REGISTER;
	return result;
}

bool
uses_returned_address(const struct scan *scan, uint64_t site, unsigned registers)
{
	AUTO(trace_deinit) struct trace trace = {.scan = scan};
	struct instruction call;

	if (!insn_decode(image_bytes_at(&scan->program->image, site), site, &call))
		return true;
	for (int8_t reg = 0; registers >> reg; reg++)
		if (registers >> reg & 1)
			trace_holder(&trace, (struct holder){instruction_end(&call), .reg = reg,
							     .is_stale = true});
	return follow(&trace).is_used;
}
