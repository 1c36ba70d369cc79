/* A generation's plan: what the parser accepts is written back as the same bytes. */
#include "fuzz.h"
#include "lib/generation/patch_table.h"

enum { NOTE_HEADER_BYTES = 20 };

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(patch_table_deinit) struct patch_table patches = {0};
	AUTO(buffer_deinit) struct buffer note = {0};

	if (!patch_table_parse(&patches, (struct bytes){data, size}))
		return 0;
	vec_for_each (leftover, &patches.leftovers)
		require(*obstacle_name(leftover->obstacle));
	patch_table_write(&patches, &note);

	/* Version 1 gains two empty lists. */
	const size_t gained = data[0] == 1 ? 2 * sizeof(uint32_t) : 0;
	require(note.size == NOTE_HEADER_BYTES + size + gained &&
		memcmp(note.data + NOTE_HEADER_BYTES + 1, data + 1, size - 1) == 0);
	return 0;
}
