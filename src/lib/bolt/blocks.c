#include "lib/bolt/blocks.h"

#include "lib/arch/insn.h"

struct kin {
	uint64_t stem; /* a hash of the name without its ".cold" */
	const struct function *function;
};

struct known_stem {
	const struct function *function;
	uint64_t stem;
};

struct known_blocks {
	const struct function *function;
	struct blocks blocks;
};

struct instructions {
	struct instruction *items;
	size_t count, capacity;
};

/* What is known of each byte of the function being cut. */
enum { STARTS_INSTRUCTION = 1, IS_LABEL = 2 };

struct cutting {
	const struct program *program;
	const struct function *function;
	uint8_t *marks;
	struct blocks *blocks;
};

static void
instructions_init(struct instructions *listing, const struct program *program,
		  const struct function *function)
{
	const struct bytes code = image_bytes_at(&program->image, function->address);
	const uint64_t size = function->size < code.size ? function->size : code.size;
	struct instruction instruction;

	*listing = (struct instructions){0};
	for (uint64_t offset = 0;
	     offset < size && insn_decode((struct bytes){code.data + offset, size - offset},
					  function->address + offset, &instruction);
	     offset += instruction.length)
		vec_push(listing, instruction);
}

static void
instructions_deinit(struct instructions *listing)
{
	vec_deinit(listing);
}

static bool
refers_to_table(const struct instructions *listing, uint64_t address)
{
	vec_for_each (instruction, listing)
		if (instruction->table == address)
			return true;
	return false;
}

static bool
is_inside(const struct function *function, uint64_t address)
{
	return address - function->address < function->size;
}

/*
 * Relative entries of the next function's table, read as if they were ours, can seem to point
 * into our function.  Read from its own address, such an entry leads to the table's user.
 */
static bool
starts_another_table(const struct program *program, const struct function *owner, uint64_t entry,
		     uint64_t value)
{
	const struct function *const other = function_containing(program, entry + value);
	AUTO(instructions_deinit) struct instructions listing = {0};

	if (!other || other == owner)
		return false;
	instructions_init(&listing, program, other);
	return refers_to_table(&listing, entry);
}

static bool
may_be_case(const struct cutting *cutting, const struct function *owner, uint64_t target)
{
	if (is_inside(cutting->function, target))
		return cutting->marks[target - cutting->function->address] & STARTS_INSTRUCTION;

	/* Cases that cannot happen point at the end of the function. */
	const struct function *const function = function_containing(cutting->program, target);
	return target - owner->address <= owner->size ||
	       (function && function_is_fragment(function) != function_is_fragment(owner));
}

static void
read_table(struct cutting *cutting, const struct function *owner,
	   const struct instructions *listing, const struct instruction *reference, uint64_t jump)
{
	const uint64_t table = reference->table;
	const size_t size = reference->table_entry_size;
	struct cursor cursor = cursor_over(image_bytes_at(&cutting->program->image, table));

	if (function_containing(cutting->program, table))
		return;
	for (uint64_t entry = table; cursor_left(&cursor) >= size; entry += size) {
		const uint64_t value =
			size == 8 ? cursor_u64(&cursor) : (uint64_t)(int32_t)cursor_u32(&cursor);
		const uint64_t target = size == 8 ? value : table + value;

		if (!may_be_case(cutting, owner, target))
			return;
		if (entry != table &&
		    (refers_to_table(listing, entry) ||
		     (size == 4 && starts_another_table(cutting->program, owner, entry, value))))
			return;
		if (is_inside(cutting->function, target)) {
			cutting->marks[target - cutting->function->address] |= IS_LABEL;
			vec_push(&cutting->blocks->cases, (struct switch_case){jump, target});
		}
	}
}

/* Marks the places in the function being cut to which `owner`, itself or its kin, branches. */
static void
mark_labels(struct cutting *cutting, const struct function *owner,
	    const struct instructions *listing)
{
	uint64_t jump = 0;

	/* Backwards, so that a table goes with the nearest indirect jump after its mention. */
	for (size_t i = listing->count; i-- > 0;) {
		const struct instruction *const instruction = &listing->items[i];

		if (instruction->flow == FLOW_INDIRECT_JUMP)
			jump = instruction->address;
		if (instruction->table && jump)
			read_table(cutting, owner, listing, instruction, jump);
		if (is_inside(cutting->function, instruction->target))
			cutting->marks[instruction->target - cutting->function->address] |=
				IS_LABEL;
	}
}

static uint64_t
stem_of(const char *name)
{
	return XXH3_64bits(name, (size_t)((strstr(name, ".cold") ?: strchr(name, '\0')) - name));
}

static int
compare_kin(const void *left, const void *right)
{
	const struct kin *const a = left, *const b = right;

	return COMPARE(a->stem, b->stem) ?: COMPARE(a->function, b->function);
}

/* A fragment is named after any one of its parent's aliases, so all symbols are looked at. */
static void
find_kin(struct block_finder *finder)
{
	const struct program *const program = finder->program;
	AUTO(table_deinit) struct table stems = {0};

	finder->has_kin = true;
	vec_for_each (function, &program->functions) {
		if (!function_is_fragment(function))
			continue;

		const uint64_t stem = stem_of(function->name);
		table_get(&stems, uint64_t, &stem);
	}
	for (size_t i = 0; stems.count && i < program->symbols.count; i++) {
		const struct symbol *const symbol = &program->symbols.items[i];

		if (!symbol_is_function(symbol))
			continue;

		const uint64_t stem = stem_of(symbol->name);
		const struct function *const function =
			table_find(&stems, &stem) ? function_by_address(program, symbol->address)
						  : NULL;
		if (function)
			vec_push(&finder->kin, (struct kin){stem, function});
	}
	vec_sort(&finder->kin, compare_kin);
	vec_for_each (kin, &finder->kin)
		table_get(&finder->stems, struct known_stem, &kin->function)->stem = kin->stem;
}

static void
mark_labels_from_kin(struct block_finder *finder, struct cutting *cutting)
{
	if (!finder->has_kin)
		find_kin(finder);

	const struct known_stem *const known = table_find(&finder->stems, &cutting->function);
	if (!known)
		return;
	for (size_t i = count_up_to(finder->kin.items, finder->kin.count, stem, known->stem);
	     i-- > 0 && finder->kin.items[i].stem == known->stem;) {
		const struct function *const other = finder->kin.items[i].function;
		AUTO(instructions_deinit) struct instructions listing = {0};

		if (function_is_fragment(other) == function_is_fragment(cutting->function))
			continue;
		instructions_init(&listing, finder->program, other);
		mark_labels(cutting, other, &listing);
	}
}

static bool
falls_into_new_block(const struct cutting *cutting, const struct instruction *last,
		     const struct instruction *next)
{
	const struct function *const function = cutting->function;

	if (!flow_goes_on(last->flow))
		return false;
	if (cutting->marks[next->address - function->address] & IS_LABEL ||
	    last->kind == INSN_BEGIN_TRANSACTION)
		return true;
	if (last->flow != FLOW_CONDITIONAL)
		return false;
	/* BOLT reads a branch into the padding as __builtin_unreachable(), and drops it. */
	if (last->target == function->address + function->size && function->size < function->extent)
		return false;
	/* It keeps a local conditional jump and the local jump after it in one block. */
	return next->flow != FLOW_JUMP || !is_inside(function, next->target) ||
	       !is_inside(function, last->target);
}

static void
cut(struct block_finder *finder, const struct function *function, struct blocks *ret)
{
	AUTO(instructions_deinit) struct instructions listing;
	AUTO_FREE uint8_t *marks = xcalloc(function->size, 1);
	struct cutting cutting = {finder->program, function, marks, ret};

	instructions_init(&listing, finder->program, function);
	vec_for_each (instruction, &listing)
		marks[instruction->address - function->address] = STARTS_INSTRUCTION;
	mark_labels(&cutting, function, &listing);
	mark_labels_from_kin(finder, &cutting);
	for (size_t i = 1; i < listing.count; i++) {
		const struct instruction *const last = &listing.items[i - 1], *const next =
										      last + 1;

		if (falls_into_new_block(&cutting, last, next))
			vec_push(&ret->boundaries,
				 (struct boundary){(uint32_t)(next->address - function->address),
						   (uint32_t)(last->address - function->address)});
	}
}

const struct blocks *
blocks_of(struct block_finder *finder, const struct function *function)
{
	struct known_blocks *known = table_find(&finder->by_function, &function);

	if (!known) {
		known = table_add(&finder->by_function, struct known_blocks, &function);
		cut(finder, function, &known->blocks);
	}
	return &known->blocks;
}

void
block_finder_deinit(struct block_finder *finder)
{
	table_for_each (struct known_blocks, known, &finder->by_function) {
		vec_deinit(&known->blocks.boundaries);
		vec_deinit(&known->blocks.cases);
	}
	table_deinit(&finder->by_function);
	table_deinit(&finder->stems);
	vec_deinit(&finder->kin);
}
