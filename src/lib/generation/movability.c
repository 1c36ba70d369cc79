#include "lib/generation/movability.h"

#include "lib/arch/arch.h"

void
movability_deinit(struct movability *movability)
{
	slots_deinit(&movability->slots);
	free(movability->facts);
	movability->facts = NULL;
}

void
movability_leave(struct movability *movability, const struct function *function,
		 enum obstacle obstacle)
{
	struct function_facts *facts = facts_of(movability, function);

	if (!facts->obstacle)
		facts->obstacle = obstacle;
}

/* Whether the function, with the padding after it, owns the bytes below `end`. */
static bool
has_room(const struct image *image, const struct function *function, uint64_t end)
{
	struct instruction filler;

	if (end - function->address > function->extent)
		return false;
	for (uint64_t at = function->address + function->size; at < end; at += filler.length)
		if (!insn_decode(
			    image_range(image, at, function->address + function->extent - at).bytes,
			    at, &filler) ||
		    (filler.kind != INSN_NOP && filler.flow != FLOW_TRAP))
			return false;
	return true;
}

enum obstacle
movability_entry(const struct movability *movability, const struct function *function,
		 uint64_t *ret_address)
{
	const struct image *image = &movability->program->image;
	const size_t offset = entry_marker_length(image_bytes_at(image, function->address));
	const unsigned inside_jump = ((1U << ENTRY_JUMP_LENGTH) - 2) << offset;
	const uint64_t address = function->address + offset;

	if (!has_room(image, function, address + ENTRY_JUMP_LENGTH))
		return OBSTACLE_SHORT_ENTRY;
	if (facts_of(movability, function)->entered & inside_jump)
		return OBSTACLE_TARGET_IN_ENTRY;
	/* The kernel writes a page at a time, and the writer may be killed in between. */
	if (address % PAGE_BYTES > PAGE_BYTES - ENTRY_JUMP_LENGTH)
		return OBSTACLE_ENTRY_ACROSS_PAGES;
	*ret_address = address;
	return OBSTACLE_NONE;
}
