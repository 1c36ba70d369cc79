#include "lib/arch/jump_table.h"

#include <sys/param.h>

#include "lib/arch/x86/jump_table_state.h"
#include "lib/base/vec.h"

/* Real functions settle within a few passes.  This bounds the work for the others. */
enum { WORK_PER_STEP = 200, WORK_FOR_ANY = 4000000 };

struct block {
	uint64_t address;
	size_t first_step;
	struct machine_state state;
	bool is_reached, is_pending;
};

struct walk {
	struct table_list tables;
	VEC(struct stepper) steps;
	VEC(struct block) blocks;
	struct other_jumps others;
	size_t first_pending; /* no block before it is pending */
	int64_t work_left;
};

static bool
decode_ranges(struct walk *walk, const struct code_range *ranges, size_t count)
{
	for (const struct code_range *range = ranges; range < ranges + count; range++)
		for (size_t at = 0; at < range->bytes.size;
		     at += vec_last(&walk->steps).instruction.length) {
			vec_reserve(&walk->steps, 1);
			if (!step_decode(
				    (struct bytes){range->bytes.data + at, range->bytes.size - at},
				    range->address + at, &walk->steps.items[walk->steps.count++]))
				return false;
		}
	return true;
}

static bool
is_direct_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CONDITIONAL;
}

static void
note_start(const struct walk *walk, bool *starts_block, uint64_t address)
{
	const size_t count =
		count_up_to(walk->steps.items, walk->steps.count, instruction.address, address);

	if (count && walk->steps.items[count - 1].instruction.address == address)
		starts_block[count - 1] = true;
}

/* A block may have several ways out.  Padding that nothing leads to belongs to none. */
static void
find_blocks(struct walk *walk)
{
	AUTO_FREE bool *starts_block = xcalloc(walk->steps.count, sizeof(*starts_block));
	uint64_t next = 0; /* where execution goes on */

	vec_for_each (step, &walk->steps)
		if (is_direct_jump(&step->instruction))
			note_start(walk, starts_block, step->instruction.target);
	vec_for_each (table, &walk->tables)
		for (size_t i = 0; i < table->target_count; i++)
			note_start(walk, starts_block, table->targets[i]);
	for (size_t i = 0; i < walk->steps.count; i++) {
		const struct instruction *const instruction = &walk->steps.items[i].instruction;

		if (starts_block[i] ||
		    (instruction->address != next && instruction->kind != INSN_NOP))
			vec_push(&walk->blocks, (struct block){instruction->address, i});
		else if (instruction->address != next)
			continue;
		next = flow_goes_on(instruction->flow) ? instruction_end(instruction) : 0;
	}
}

static void
arrive(struct walk *walk, uint64_t address, const struct machine_state *state)
{
	const size_t count = count_up_to(walk->blocks.items, walk->blocks.count, address, address);

	walk->work_left--;
	if (!count || walk->blocks.items[count - 1].address != address)
		return;

	struct block *const block = &walk->blocks.items[count - 1];
	if (!block->is_reached)
		block->state = *state;
	else if (!state_merge(&block->state, state))
		return;
	block->is_reached = block->is_pending = true;
	walk->first_pending = MIN(walk->first_pending, count - 1);
}

static void
dispatch(struct walk *walk, struct jump_table *table, uint32_t limit,
	 const struct machine_state *state)
{
	table->reach = MAX(table->reach, limit + UINT64_C(1));
	for (size_t i = 0; i < table->target_count && i <= limit; i++)
		if (!i || table->targets[i] != table->targets[i - 1])
			arrive(walk, table->targets[i], state);
}

/* Returns whether it is understood. */
static bool
follow_indirect_jump(struct walk *walk, const struct stepper *step,
		     const struct machine_state *state)
{
	const struct value target = state_read(state, step, walk->tables);
	bool has_table = false;

	if (target.stage != STAGE_CASE) {
		walk->others.through_pointer = true;
		return target.stage != STAGE_COMPUTED && target.stage != STAGE_ENTRY;
	}
	if (target.table >= TABLE_FIRST) {
		dispatch(walk, &walk->tables.items[target.table - TABLE_FIRST], target.index_limit,
			 state);
		return true;
	}
	/* The table's address was lost, as in a spill, so it may be any. */
	vec_for_each (table, &walk->tables)
		if (target.table != TABLE_NONE_OF_OURS) {
			dispatch(walk, table, target.index_limit, state);
			has_table = true;
		}
	return has_table;
}

/* Returns whether its indirect jump, if it has one, is understood. */
static bool
run_block(struct walk *walk, const struct block *block)
{
	const bool is_last = block == &vec_last(&walk->blocks);
	const size_t end = is_last ? walk->steps.count : block[1].first_step;
	struct machine_state state = block->state;

	for (size_t i = block->first_step; i < end; i++, walk->work_left--) {
		const struct stepper *const step = &walk->steps.items[i];
		const struct instruction *const instruction = &step->instruction;

		if (instruction->flow == FLOW_INDIRECT_JUMP)
			return follow_indirect_jump(walk, step, &state);
		state_advance(&state, step, (uint32_t)i + 1, walk->tables);
		if (instruction->flow == FLOW_JUMP) {
			arrive(walk, instruction->target, &state);
		} else if (instruction->flow == FLOW_CONDITIONAL) {
			struct machine_state taken = state;

			state_assume(&taken, instruction->condition);
			arrive(walk, instruction->target, &taken);
			state_assume(&state, instruction->condition ^ 1);
		}
		if (!flow_goes_on(instruction->flow))
			return true;
	}
	arrive(walk, instruction_end(&walk->steps.items[end - 1].instruction), &state);
	return true;
}

/* What is left when all else has settled is entered by a call, an exception or a computed goto. */
static void
settle(struct walk *walk, uint64_t entry)
{
	AUTO_FREE bool *is_puzzling = xcalloc(walk->blocks.count, sizeof(*is_puzzling));
	struct machine_state blank;

	state_init(&blank);
	arrive(walk, entry, &blank);
	for (size_t unreached = 0; walk->work_left > 0;) {
		if (walk->first_pending < walk->blocks.count) {
			const size_t index = walk->first_pending++;
			struct block *const block = &walk->blocks.items[index];

			walk->work_left -= block->is_pending;
			if (block->is_pending) {
				block->is_pending = false;
				is_puzzling[index] = !run_block(walk, block);
			}
		} else if (unreached == walk->blocks.count) {
			break;
		} else if (!walk->blocks.items[unreached++].is_reached) {
			arrive(walk, walk->blocks.items[unreached - 1].address, &blank);
		}
	}
	walk->others.not_understood =
		walk->work_left <= 0 || memchr(is_puzzling, true, walk->blocks.count);
}

struct other_jumps
jump_tables_follow(const struct code_range *ranges, size_t range_count, uint64_t entry,
		   struct jump_table *tables, size_t table_count)
{
	struct walk walk = {.tables = {tables, table_count}};

	if (decode_ranges(&walk, ranges, range_count)) {
		walk.work_left = WORK_FOR_ANY + WORK_PER_STEP * (int64_t)walk.steps.count;
		find_blocks(&walk);
		settle(&walk, entry);
	} else {
		walk.others.not_understood = true;
	}
	vec_deinit(&walk.steps);
	vec_deinit(&walk.blocks);
	return walk.others;
}
