#include "lib/arch/x86/jump_table_state.h"

#include <sys/param.h>

#include "lib/base/vec.h"

enum { CONDITION_BELOW = 2, CONDITION_BELOW_OR_EQUAL = 6 };

static const struct value opaque = {
	.limit = NO_LIMIT, .index_limit = NO_LIMIT, .stage = STAGE_OPAQUE};

static uint32_t
greatest_of(unsigned bits)
{
	return bits >= 32 ? NO_LIMIT : (1U << bits) - 1;
}

void
state_init(struct machine_state *state)
{
	*state = (struct machine_state){0};
	for (size_t i = 0; i < ARRAY_SIZE(state->values); i++)
		state->values[i] = opaque;
}

static uint32_t
either_table(uint32_t a, uint32_t b)
{
	if (a != b && MIN(a, b) >= TABLE_SEVERAL)
		return TABLE_SEVERAL;
	return MAX(a, b);
}

static bool
merge_value(struct value *value, const struct value *other)
{
	const struct value old = *value;

	value->limit = MAX(value->limit, other->limit);
	if (other->stage > value->stage) {
		value->stage = other->stage;
		value->table = other->table;
		value->index_limit = other->index_limit;
	} else if (other->stage == value->stage) {
		value->table = either_table(value->table, other->table);
		value->index_limit = MAX(value->index_limit, other->index_limit);
	}
	if (value->origin != other->origin || value->origin_bits != other->origin_bits)
		value->origin = 0;
	if (value->low_bits != other->low_bits)
		value->low_bits = 0;
	else if (value->low_bits)
		value->low_limit = MAX(value->low_limit, other->low_limit);
	return value->limit != old.limit || value->stage != old.stage ||
	       value->table != old.table || value->index_limit != old.index_limit ||
	       value->origin != old.origin || value->low_bits != old.low_bits ||
	       value->low_limit != old.low_limit;
}

static bool
same_memory(const struct memory_operand *a, const struct memory_operand *b)
{
	return a->displacement == b->displacement && a->base == b->base && a->index == b->index &&
	       a->scale == b->scale;
}

bool
state_merge(struct machine_state *state, const struct machine_state *other)
{
	bool changed = false;

	for (size_t i = 0; i < ARRAY_SIZE(state->values); i++)
		changed |= merge_value(&state->values[i], &other->values[i]);
	if (state->compared_memory_bits &&
	    (state->compared_memory_bits != other->compared_memory_bits ||
	     !same_memory(&state->compared_memory, &other->compared_memory))) {
		state->compared_memory_bits = 0;
		changed = true;
	}
	if (state->comparison.origin && (state->comparison.origin != other->comparison.origin ||
					 state->comparison.constant != other->comparison.constant ||
					 state->comparison.bits != other->comparison.bits)) {
		state->comparison.origin = 0;
		changed = true;
	}
	return changed;
}

static uint32_t
table_at(struct table_list tables, uint64_t address, uint8_t entry_size)
{
	const size_t count = count_up_to(tables.items, tables.count, address, address);

	if (!count || tables.items[count - 1].address != address ||
	    tables.items[count - 1].entry_size != entry_size)
		return TABLE_NONE_OF_OURS;
	return (uint32_t)(count - 1 + TABLE_FIRST);
}

static struct value
register_value(const struct machine_state *state, int8_t number)
{
	return number == NO_REGISTER ? opaque : state->values[number];
}

static uint32_t
table_held(struct value value)
{
	return value.stage == STAGE_ADDRESS ? value.table : TABLE_UNKNOWN;
}

/* The register that the step's source is followed in, or NO_REGISTER. */
static int8_t
source_of(const struct machine_state *state, const struct stepper *step)
{
	if (!step->reads_memory)
		return step->source;
	return (int8_t)(step->bits <= state->compared_memory_bits &&
					same_memory(&step->memory, &state->compared_memory)
				? COMPARED_MEMORY
				: NO_REGISTER);
}

static void
recognise_entry(const struct machine_state *state, const struct stepper *step,
		struct table_list tables, struct value *value)
{
	const struct memory_operand *const memory = &step->memory;
	const struct value base = register_value(state, memory->base);
	const struct value index = register_value(state, memory->index);

	if (step->bits == 64 && memory->scale == 8 && memory->base == NO_REGISTER) {
		value->table = table_at(tables, (uint64_t)memory->displacement, 8);
		value->stage = value->table >= TABLE_FIRST ? STAGE_CASE : STAGE_OPAQUE;
		value->index_limit = index.limit;
	} else if (step->bits == 32 && memory->scale == 4 && !memory->displacement) {
		value->table = table_held(base);
		value->stage = STAGE_ENTRY;
		value->index_limit = index.limit;
	} else if (step->bits == 32 && memory->scale == 1 && !memory->displacement) {
		/* Code that was not optimised scales the index itself. */
		value->table = either_table(table_held(base), table_held(index));
		value->stage = STAGE_ENTRY;
	} else if (step->bits == 32 && memory->base == NO_REGISTER &&
		   memory->index == NO_REGISTER) {
		/* GCC reads an entry so when it knows the index, and llvm-bolt 19 and 22 crash on
		 * it. */
		value->stage = STAGE_COMPUTED;
	}
}

struct value
state_read(const struct machine_state *state, const struct stepper *step, struct table_list tables)
{
	struct value value = register_value(state, source_of(state, step));

	if (step->reads_memory)
		recognise_entry(state, step, tables, &value);
	if (step->bits && step->bits < 32) {
		value.limit = MIN(value.limit, greatest_of(step->bits));
		if (value.low_bits >= step->bits)
			value.limit = MIN(value.limit, value.low_limit);
		value.origin_bits = MIN(value.origin_bits, step->bits);
		value.stage = STAGE_OPAQUE;
	}
	return value;
}

static struct value
sum_of(struct value a, struct value b)
{
	const bool a_is_entry = a.stage == STAGE_ENTRY;
	const struct value entry = a_is_entry ? a : b, base = a_is_entry ? b : a;
	struct value sum = opaque;

	sum.stage = STAGE_COMPUTED;
	if (entry.stage == STAGE_ENTRY) {
		sum.stage = STAGE_CASE;
		sum.table = either_table(entry.table, table_held(base));
		sum.index_limit = entry.index_limit;
	} else if (MIN(a.stage, b.stage) == STAGE_OPAQUE &&
		   either_table(table_held(a), table_held(b)) >= TABLE_FIRST) {
		/* The entry was read before a loop, and spilled. */
		sum.stage = STAGE_CASE;
		sum.table = either_table(table_held(a), table_held(b));
	}
	return sum;
}

static void
give_origin(struct machine_state *state, int8_t source, uint32_t number)
{
	if (source == NO_REGISTER || state->values[source].origin)
		return;
	state->values[source].origin = number;
	state->values[source].origin_bits = 32;
}

static struct value
result_of(struct machine_state *state, const struct stepper *step, uint32_t number,
	  struct table_list tables)
{
	struct value result = opaque;

	switch (step->operation) {
	case OPERATION_COPY:
		give_origin(state, source_of(state, step), number);
		return state_read(state, step, tables);
	case OPERATION_ADD:
		return sum_of(state_read(state, step, tables), register_value(state, step->addend));
	case OPERATION_CONSTANT:
		result.stage = STAGE_ADDRESS;
		result.table = table_at(tables, step->constant, 4);
		/* fall through */
	case OPERATION_AT_MOST:
		result.limit = (uint32_t)step->constant;
		break;
	case OPERATION_ARITHMETIC:
		result.stage = STAGE_COMPUTED;
		break;
	default:
		break;
	}
	return result;
}

static void
compare(struct machine_state *state, const struct stepper *step, uint32_t number)
{
	if (step->reads_memory && source_of(state, step) == NO_REGISTER) {
		state->compared_memory = step->memory;
		state->compared_memory_bits = step->bits;
		state->values[COMPARED_MEMORY] = opaque;
	}

	const int8_t source = source_of(state, step);
	if (source == NO_REGISTER || step->constant >= NO_LIMIT)
		return;
	give_origin(state, source, number);
	state->comparison.origin = state->values[source].origin;
	state->comparison.bits = MIN(step->bits, state->values[source].origin_bits);
	state->comparison.constant = (uint32_t)step->constant;
}

static bool
is_among(uint16_t registers, int8_t number)
{
	return registers & register_mask(number);
}

/* A compiler that reads again what it has just checked knows that no store between can alias it. */
static bool
changes_compared_memory(const struct machine_state *state, const struct stepper *step)
{
	return flow_is_call(step->instruction.flow) ||
	       is_among(step->written, state->compared_memory.base) ||
	       is_among(step->written, state->compared_memory.index) ||
	       (step->writes_memory && same_memory(&step->memory, &state->compared_memory));
}

void
state_advance(struct machine_state *state, const struct stepper *step, uint32_t number,
	      struct table_list tables)
{
	const bool is_call = flow_is_call(step->instruction.flow);
	const struct value result = result_of(state, step, number, tables);

	if (step->writes_flags || is_call)
		state->comparison.origin = 0;
	if (step->operation == OPERATION_COMPARE)
		compare(state, step, number);
	if (changes_compared_memory(state, step))
		state->compared_memory_bits = 0;
	for (unsigned written = step->written; written; written &= written - 1)
		state->values[__builtin_ctz(written)] = opaque;
	if (step->operation != OPERATION_OTHER && step->destination != NO_REGISTER)
		state->values[step->destination] = result;
	/* GCC keeps an address in any register that it knows the callee to leave alone. */
	for (int8_t i = 0; is_call && i < GENERAL_REGISTERS; i++)
		if (!is_among(CALLEE_SAVED_REGISTERS, i)) {
			const uint32_t table = table_held(state->values[i]);

			state->values[i] = opaque;
			if (table >= TABLE_SEVERAL && i != RESULT_REGISTER) {
				state->values[i].stage = STAGE_ADDRESS;
				state->values[i].table = table;
			}
		}
}

void
state_assume(struct machine_state *state, uint8_t condition)
{
	const uint8_t bits = state->comparison.bits;
	uint32_t limit = state->comparison.constant;

	if (!state->comparison.origin)
		return;
	if (condition == CONDITION_BELOW && limit)
		limit--;
	else if (condition != CONDITION_BELOW_OR_EQUAL)
		return;
	for (struct value *value = state->values; value < state->values + ARRAY_SIZE(state->values);
	     value++) {
		if (value->origin != state->comparison.origin)
			continue;
		if (value->limit <= greatest_of(bits)) {
			value->limit = MIN(value->limit, limit);
		} else {
			value->low_bits = bits;
			value->low_limit = (uint16_t)MIN(limit, greatest_of(bits));
		}
	}
}
