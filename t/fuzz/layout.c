/*
 * An original and a BOLTed file, end to end after the first one's size: ELF, symbols, the function
 * map, basic blocks, and the replay of each branch in both directions.
 */
#include <stdio.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/replay/step.h"

enum { MOST_STEPS = 200 };

static void
translate_from(struct variants *variants, struct variant *variant, uint64_t address, int *steps)
{
	struct translator translator = {.variants = variants};
	struct instruction control, next;

	if (address >> LINK_ADDRESS_BITS)
		return;
	for (; *steps < MOST_STEPS && next_control(&variant->code, address, &control); ++*steps) {
		const uint64_t to = control.target ?: instruction_end(&control);
		struct step_key key = {variant->base + control.address, CODE_OUTSIDE, CODE_NONE};

		address = instruction_end(&control);
		if ((to | address) >> (LINK_ADDRESS_BITS - 1))
			break;
		key.to = variant->base + to;
		if (next_control(&variant->code, to, &next))
			key.next = variant->base + next.address;
		vec_for_each (wanted, &variants->all) {
			translator.wanted = &(*wanted)->code;
			translator.position = 0;
			step_translate(&translator, &key);
			ip_translate(&translator, key.to);
		}
	}
	vec_deinit(&translator.moves);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cursor = cursor_over((struct bytes){data, size});
	const struct bytes original = cursor_bytes(&cursor, cursor_u32(&cursor));
	const struct bytes bolted = cursor_bytes(&cursor, cursor_left(&cursor));
	AUTO(close_fd) int original_fd = fuzz_file(original.data, original.size);
	AUTO(close_fd) int bolted_fd = fuzz_file(bolted.data, bolted.size);
	AUTO_FREE char *original_path = xasprintf("/proc/self/fd/%d", original_fd);
	AUTO_FREE char *bolted_path = xasprintf("/proc/self/fd/%d", bolted_fd);
	const struct variants_options options = {.original_path = original_path, .needs_bat = true};
	AUTO(variants_deinit) struct variants variants = {0};
	int old_steps = 0, new_steps = 0;
	uint64_t unused;

	if (!variants_init(&variants, bolted_path, &options))
		return 0;
	vec_for_each (fragment, &variants.named->layout.fragments) {
		translate_from(&variants, variants.named, fragment->address, &new_steps);
		translate_from(&variants, variants_original(&variants), fragment->function->address,
			       &old_steps);
		require(*program_profile_name(&variants.program, fragment->function));
		blocks_of(&variants.blocks, fragment->function);
		layout_return_to_original(&variants.named->layout, fragment->address + 9, &unused);
		layout_return_from_original(&variants.named->layout,
					    fragment->function->address + 9, &unused);
	}
	return 0;
}
