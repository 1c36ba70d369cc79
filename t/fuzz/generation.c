/* An original and a BOLTed file, end to end after the first one's size, up to a generation's plan.
 */
#include "lib/generation/generation.h"
#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/generation/movability.h"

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
	AUTO(program_deinit) struct program program = {0};
	AUTO(movability_deinit) struct movability movability = {0};
	AUTO(generation_deinit) struct generation generation = {0};

	if (!program_open(&program, original_path) || !movability_init(&movability, &program) ||
	    !generation_open(&generation, &program, bolted_path))
		return 0;
	vec_for_each (entry, &generation.patches.entries)
		require(!facts_of(&movability, function_containing(&program, entry->address))
				 ->obstacle);
	return 0;
}
