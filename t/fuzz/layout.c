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
walk_from(struct family *family, struct member *member, uint64_t address, int *steps)
{
	struct walker walker = {.family = family};
	struct instruction site, next;

	if (address >> PLACE_ADDRESS_BITS)
		return;
	for (; *steps < MOST_STEPS && code_next_site(&member->code, address, &site); ++*steps) {
		const uint64_t to = site.target ?: instruction_end(&site);
		struct step_key key = {member->place_base + site.address, PLACE_OUTSIDE,
				       PLACE_NONE};

		address = instruction_end(&site);
		if ((to | address) >> (PLACE_ADDRESS_BITS - 1))
			break;
		key.to = member->place_base + to;
		if (code_next_site(&member->code, to, &next))
			key.next = member->place_base + next.address;
		vec_for_each (wanted, &family->members) {
			walker.wanted = &(*wanted)->code;
			walker.position = 0;
			walk_step(&walker, &key);
			walk_ip(&walker, key.to);
		}
	}
	vec_deinit(&walker.moves);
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
	const struct family_options options = {.original_path = original_path, .needs_bat = true};
	AUTO(family_deinit) struct family family = {0};
	int old_steps = 0, new_steps = 0;
	uint64_t unused;

	if (!family_init(&family, bolted_path, &options))
		return 0;
	vec_for_each (fragment, &family.named->layout.fragments) {
		walk_from(&family, family.named, fragment->address, &new_steps);
		walk_from(&family, family_original(&family), fragment->function->address,
			  &old_steps);
		require(*program_profile_name(&family.program, fragment->function));
		blocks_of(&family.blocks, fragment->function);
		layout_return_to_original(&family.named->layout, fragment->address + 9, &unused);
		layout_return_from_original(&family.named->layout, fragment->function->address + 9,
					    &unused);
	}
	return 0;
}
