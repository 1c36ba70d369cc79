/* Return addresses, mapped strictly enough to move a live frame. */
#include "lib/arch/insn.h"
#include "lib/bolt/layout.h"

/* How far before a return address its call's BAT entry may lie: alignment nops, then the call. */
enum { ENTRY_REACH = 64 + LONGEST_INSTRUCTION };

static bool
call_at(const struct image *image, uint64_t address, struct instruction *ret)
{
	for (; insn_decode(image_bytes_at(image, address), address, ret); address += ret->length)
		if (ret->kind != INSN_NOP)
			return flow_is_call(ret->flow);
	return false;
}

bool
layout_return_to_original(const struct layout *layout, uint64_t address, uint64_t *ret)
{
	const struct fragment *const fragment = fragment_containing(layout, address - 1);
	struct instruction new_call, old_call;

	if (!fragment)
		return false;

	/* A call that starts its block has only the block's entry. */
	const struct bat_entry *const entry =
		bat_entry_below(&layout->bat, fragment->table, address - 1 - fragment->address);
	if (!entry || !call_at(&layout->image, fragment->address + entry->output, &new_call) ||
	    instruction_end(&new_call) != address ||
	    !call_at(&layout->program->image, fragment->function->address + entry->input,
		     &old_call))
		return false;
	*ret = instruction_end(&old_call);
	return *ret - fragment->function->address <= fragment->function->size;
}

bool
layout_return_from_original(const struct layout *layout, uint64_t address, uint64_t *ret)
{
	const struct function *const function = function_containing(layout->program, address - 1);
	const struct fragment *fragment = function ? layout_moved(layout, function) : NULL;
	uint64_t found = 0;

	for (; fragment && fragment->function == function; fragment = fragment->next) {
		const struct bat_entry *const entries = bat_entries(&layout->bat, fragment->table);

		for (uint32_t i = 0; i < fragment->table->entry_count; i++) {
			struct instruction call;
			uint64_t original;

			if (address - 1 - (function->address + entries[i].input) >= ENTRY_REACH ||
			    entries[i].output >= fragment->size ||
			    !call_at(&layout->image, fragment->address + entries[i].output,
				     &call) ||
			    !layout_return_to_original(layout, instruction_end(&call), &original) ||
			    original != address)
				continue;
			if (found && found != instruction_end(&call))
				return false;
			found = instruction_end(&call);
		}
	}
	*ret = found;
	return found != 0;
}
