#include "lib/generation/generation.h"
#include "lib/elf/dynamic_relocations.h"
#include "lib/generation/bolt_options.h"
#include "lib/generation/equivalence.h"
#include "lib/generation/relocate.h"

/* BOLT keeps the old code of what it moves, which proves its input where a build-id cannot. */
static bool
check_input(const struct layout *layout)
{
	const struct image *original = &layout->program->image;

	if (image_is_pie(&layout->image) != image_is_pie(original))
		return fail("%s was made from another executable than %s", layout->image.path,
			    original->path);
	vec_for_each (function, &layout->program->functions) {
		if (layout_moved(layout, function) &&
		    !code_equal_but_for_jumps(
			    image_range(original, function->address, function->size).bytes,
			    image_bytes_at(&layout->image, function->address)))
			return fail("%s was made from another executable than %s: %s differs",
				    layout->image.path, original->path, function->name);
	}
	return true;
}

static bool
check_layout(const struct layout *layout)
{
	const char *path = layout->image.path;

	if (layout->is_generation)
		return fail("%s is a generation; give llvm-bolt's output instead", path);
	if (layout->bat.encoding != BAT_LEB)
		return fail("%s was made by an llvm-bolt before 19; use 19 or later", path);
	return bolt_options_check(&layout->image) && check_input(layout);
}

static void
patch_site(struct generation *generation, const struct fragment *hot)
{
	struct relocation *relocation = generation->relocation;
	const struct function *function = hot->function;
	uint64_t address;
	const enum obstacle obstacle =
		movability_entry(&relocation->movability, function, &address);

	if (obstacle) {
		vec_push(&generation->patches.leftovers,
			 (struct leftover){function->address, obstacle});
		return;
	}
	relocation_limit(relocation, (int64_t)(hot->address - (address + ENTRY_JUMP_LENGTH)));
	vec_push(&generation->patches.entries,
		 (struct patch_site){address, generation_offset(generation, hot->address)});
}

static void
plan_function(struct generation *generation, const struct function *function)
{
	const struct function_facts *facts =
		facts_of(&generation->relocation->movability, function);
	const struct fragment *hot = layout_moved(&generation->bolted, function);
	struct patch_table *patches = &generation->patches;
	/* What BOLT was told to skip is reported too, since it may well be hot. */
	const enum obstacle obstacle = hot ? facts->obstacle
					   : bolt_options_skip(&generation->relocation->movability,
							       function, (struct bolt_use){0});

	if (obstacle && function->symbol)
		vec_push(&patches->leftovers, (struct leftover){function->address, obstacle});
	if (facts->obstacle || !hot)
		return;
	generation->function_count++;
	if (facts->holds_table)
		vec_push(&patches->pinned,
			 (struct address_range){function->address,
						function->address + function->size});
	if (facts->is_in_vtable && !facts->is_pointed_to)
		vec_push(&patches->virtuals,
			 (struct patch_site){function->address,
					     generation_offset(generation, hot->address)});
	if (!function_is_fragment(function))
		patch_site(generation, hot);
}

static void
plan_label(struct generation *generation, uint64_t label)
{
	const struct layout *layout = &generation->bolted;
	const struct function *function = function_containing(layout->program, label);
	uint64_t moved;

	if (relocation_keeps(generation->relocation, layout_moved(layout, function)) &&
	    equivalent_label(layout, function, label, &moved))
		vec_push(&generation->patches.virtuals,
			 (struct patch_site){label, generation_offset(generation, moved)});
}

static int
compare_sites(const void *a, const void *b)
{
	return COMPARE(((const struct patch_site *)a)->address,
		       ((const struct patch_site *)b)->address);
}

static void
plan_slots(struct generation *generation)
{
	const struct slots *slots = &generation->relocation->movability.slots;
	struct patch_table *patches = &generation->patches;
	AUTO(table_deinit) struct table labels = {0};

	vec_for_each (slot, &slots->in_data)
		if (slot->is_label)
			table_get(&labels, uint64_t, &slot->code);
	table_for_each (uint64_t, label, &labels)
		plan_label(generation, *label);
	vec_sort(&patches->virtuals, compare_sites);
	vec_for_each (slot, &slots->in_data)
		if ((slot->in_vtable || slot->is_label) && patch_table_virtual(patches, slot->code))
			vec_push(&patches->slots, (struct patch_site){slot->place, slot->code});
}

/*
 * A library calls its own exports through its PLT.  Such a slot is read only to be jumped through,
 * so it may lead straight to the new code.  A swap leaves it if it is interposed or not yet bound.
 */
static void
plan_plt_slots(struct generation *generation)
{
	const struct layout *layout = &generation->bolted;
	const struct image *image = &layout->program->image;
	struct patch_table *patches = &generation->patches;
	struct relocation_reader reader = relocation_reader_over(image, RELOCATIONS_OF_PLT);
	AUTO(table_deinit) struct table callees = {0};

	for (struct dynamic_relocation slot; relocation_reader_next(&reader, &slot);) {
		const struct function *callee =
			function_by_address(layout->program, slot.symbol.st_value);

		if (!callee || !callee->symbol || slot.addend ||
		    ELF64_ST_TYPE(slot.symbol.st_info) != STT_FUNC ||
		    !relocation_keeps(generation->relocation, layout_moved(layout, callee)))
			continue;
		vec_push(&patches->slots, (struct patch_site){slot.place, callee->address});
		if (!patch_table_virtual(patches, callee->address))
			table_get(&callees, uint64_t, &callee->address);
	}
	table_for_each (uint64_t, address, &callees) {
		const struct fragment *hot =
			layout_moved(layout, function_by_address(layout->program, *address));

		vec_push(
			&patches->virtuals,
			(struct patch_site){*address, generation_offset(generation, hot->address)});
	}
	vec_sort(&patches->virtuals, compare_sites);
	vec_sort(&patches->slots, compare_sites);
}

/* Reached through a pointer, from a hot function that is left, or from no new code at all. */
static void
plan_roots(struct generation *generation)
{
	enum { FROM_NEW = 1, FROM_LEFT = 2 };
	const struct movability *movability = &generation->relocation->movability;
	const struct program *program = generation->bolted.program;
	AUTO_FREE uint8_t *callers = xcalloc(program->functions.count, 1);

	vec_for_each (link, &generation->relocation->links)
		if (link->from != link->to)
			callers[link->to - program->functions.items] |=
				facts_of(movability, link->from)->obstacle ? FROM_LEFT : FROM_NEW;
	vec_for_each (entry, &generation->patches.entries) {
		const struct function *function = function_containing(program, entry->address);
		const struct function_facts *facts = facts_of(movability, function);

		if (facts->is_pointed_to || facts->is_in_vtable ||
		    callers[function - program->functions.items] != FROM_NEW)
			vec_push(&generation->patches.roots, *entry);
	}
}

bool
generation_open(struct generation *generation, const struct program *program,
		const char *bolted_path)
{
	*generation = (struct generation){.relocation = xcalloc(1, sizeof(struct relocation))};
	if (!slots_available(program) || !layout_open(&generation->bolted, bolted_path, program) ||
	    !check_layout(&generation->bolted) ||
	    !relocation_init(generation->relocation, &generation->bolted))
		return false;
	generation->patches.eh_frame =
		generation_offset(generation, generation->relocation->eh_frame.start);
	vec_for_each (function, &program->functions)
		plan_function(generation, function);
	plan_slots(generation);
	plan_plt_slots(generation);
	plan_roots(generation);
	return true;
}

void
generation_deinit(struct generation *generation)
{
	if (generation->relocation)
		relocation_deinit(generation->relocation);
	free(generation->relocation);
	generation->relocation = NULL;
	layout_deinit(&generation->bolted);
	patch_table_deinit(&generation->patches);
}

/* The first page holds the ELF headers. */
uint64_t
generation_offset(const struct generation *generation, uint64_t bolted_address)
{
	return PAGE_BYTES + (bolted_address - generation->relocation->start);
}

void
generation_reach(const struct generation *generation, uint64_t executable_bias,
		 uint64_t *ret_lowest, uint64_t *ret_highest)
{
	const struct relocation *relocation = generation->relocation;
	const int64_t unshifted = (int64_t)(executable_bias + relocation->start - PAGE_BYTES);
	const int64_t lowest = unshifted + relocation->least_shift;
	const int64_t highest = unshifted + relocation->greatest_shift;

	*ret_lowest =
		lowest > 0 ? ((uint64_t)lowest + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES : 0;
	*ret_highest = highest > 0 ? (uint64_t)highest / PAGE_BYTES * PAGE_BYTES : 0;
}
