#include "lib/generation/equivalence.h"

#include "lib/arch/arch.h"

/* Addresses from which the two layouts must do the same. */
struct pair {
	uint64_t old, new;
};

struct comparison {
	const struct layout *layout;
	const struct function *function;
	struct table pairs; /* also the queue of work, since a table keeps its order */
};

enum side { OLD, NEW };

static void
expect_alike(struct comparison *comparison, uint64_t old, uint64_t new)
{
	const struct pair pair = {old, new};

	table_get(&comparison->pairs, struct pair, &pair);
}

static const struct function *
owner_of(const struct comparison *comparison, enum side side, uint64_t address)
{
	const struct fragment *const fragment =
		side == NEW ? fragment_containing(comparison->layout, address) : NULL;

	return fragment ? fragment->function
			: function_containing(comparison->layout->program, address);
}

static bool
is_inside(const struct comparison *comparison, enum side side, uint64_t address)
{
	const struct function *const function = comparison->function;

	if (side == OLD)
		return address - function->address < function->size;
	for (const struct fragment *part = layout_moved(comparison->layout, function); part;
	     part = part->next)
		if (address - part->address < part->size)
			return true;
	return false;
}

/* The next instruction that counts.  One of length 0 marks where the function is left. */
static struct instruction
next_that_counts(const struct comparison *comparison, enum side side, uint64_t address)
{
	const struct layout *const layout = comparison->layout;
	const struct image *const image = side == NEW ? &layout->image : &layout->program->image;
	struct instruction next;

	for (int jumps = 0; jumps < MOST_JUMPS_IN_A_CHAIN && is_inside(comparison, side, address) &&
			    insn_decode(image_bytes_at(image, address), address, &next);) {
		const bool decides_nothing =
			next.flow == FLOW_CONDITIONAL && next.target == instruction_end(&next);

		if (next.flow != FLOW_JUMP && next.kind != INSN_NOP && !decides_nothing)
			return next;
		jumps += next.kind != INSN_NOP;
		address = next.kind == INSN_NOP ? instruction_end(&next) : next.target;
	}
	return (struct instruction){.address = address};
}

static bool
have_one_owner(const struct comparison *comparison, uint64_t old, uint64_t new)
{
	return owner_of(comparison, OLD, old) == owner_of(comparison, NEW, new);
}

/* With -plt, a call or a tail call of a PLT stub reads that stub's slot itself. */
static bool
stands_in_for_stub(const struct comparison *comparison, uint64_t stub,
		   const struct instruction *new, enum flow flow)
{
	const struct layout *const layout = comparison->layout;
	uint64_t slot;

	return new->flow == flow &&branch_slot(image_bytes_at(&layout->image, new->address),
					       new->address, flow, &slot) &&
	       slot &&slot == slot_of_stub(layout->program, stub);
}

static bool
compare_step(struct comparison *comparison, struct pair pair)
{
	const struct instruction old = next_that_counts(comparison, OLD, pair.old);
	const struct instruction new = next_that_counts(comparison, NEW, pair.new);

	/* Compilers send to a function's end what cannot happen. */
	if (old.address == comparison->function->address + comparison->function->size)
		return true;
	if (!old.length)
		return new.length ? stands_in_for_stub(comparison, old.address, &new,
						       FLOW_INDIRECT_JUMP)
				  : have_one_owner(comparison, old.address, new.address);

	const bool skips_stub =
		old.flow == FLOW_CALL &&
		stands_in_for_stub(comparison, old.target, &new, FLOW_INDIRECT_CALL);
	if (!new.length || (old.flow != new.flow && !skips_stub))
		return false;
	if (old.flow == FLOW_CONDITIONAL) {
		const bool inverted = old.condition != new.condition;

		expect_alike(comparison, old.target, inverted ? instruction_end(&new) : new.target);
		expect_alike(comparison, instruction_end(&old),
			     inverted ? new.target : instruction_end(&new));
		return old.condition == (new.condition ^ inverted);
	}
	if (old.kind == INSN_BEGIN_TRANSACTION)
		expect_alike(comparison, old.target, new.target);
	if (old.flow == FLOW_NEXT || flow_is_call(old.flow))
		expect_alike(comparison, instruction_end(&old), instruction_end(&new));
	return old.mnemonic == new.mnemonic &&
	       (new.flow != FLOW_CALL || have_one_owner(comparison, old.target, new.target));
}

/* A block that BOLT made for a lone jump bears the offset of some other block. */
static bool
starts_true_block(const struct layout *layout, const struct fragment *fragment,
		  const struct bat_entry *entry)
{
	const uint64_t address = fragment->address + entry->output;
	struct instruction first;

	return !entry->is_branch && entry->input < fragment->function->size &&
	       entry->output < fragment->size &&
	       insn_decode(image_bytes_at(&layout->image, address), address, &first) &&
	       first.flow != FLOW_JUMP;
}

/* Only BAT tells where switches, gotos and exceptions lead. */
static void
expect_blocks_alike(struct comparison *comparison, const struct fragment *fragment)
{
	const struct layout *const layout = comparison->layout;
	const struct bat_entry *const entries = bat_entries(&layout->bat, fragment->table);

	for (size_t i = 0; i < fragment->table->entry_count; i++)
		if (starts_true_block(layout, fragment, &entries[i]))
			expect_alike(comparison, comparison->function->address + entries[i].input,
				     fragment->address + entries[i].output);
}

bool
layouts_are_equivalent(const struct layout *layout, const struct function *function)
{
	const struct fragment *const hot = layout_moved(layout, function);
	struct comparison comparison = {layout, function};
	bool alike = true;

	expect_alike(&comparison, function->address, hot->address);
	for (const struct fragment *fragment = hot; fragment; fragment = fragment->next)
		expect_blocks_alike(&comparison, fragment);
	for (size_t i = 0; alike && i < comparison.pairs.count; i++)
		alike = compare_step(&comparison, table_entries(&comparison.pairs, struct pair)[i]);
	table_deinit(&comparison.pairs);
	return alike;
}

bool
equivalent_label(const struct layout *layout, const struct function *function, uint64_t label,
		 uint64_t *ret)
{
	for (const struct fragment *part = layout_moved(layout, function); part;
	     part = part->next) {
		const struct bat_entry *const entries = bat_entries(&layout->bat, part->table);

		for (size_t i = 0; i < part->table->entry_count; i++) {
			*ret = part->address + entries[i].output;
			if (function->address + entries[i].input == label &&
			    starts_true_block(layout, part, &entries[i]))
				return true;
		}
	}
	return false;
}
