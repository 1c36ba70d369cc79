/* A generation's plan: what the parser accepts is written back as the same bytes. */
#include "ocolos-swap/plan.h"
#include "fuzz.h"

enum { NOTE_HEADER_BYTES = 20 };

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(plan_deinit) struct plan plan = {0};
	AUTO(buffer_deinit) struct buffer note = {0};

	if (!plan_parse(&plan, (struct bytes){data, size}))
		return 0;
	vec_for_each (leftover, &plan.leftovers)
		require(*obstacle_name(leftover->obstacle));
	plan_write(&plan, &note);
	require(note.size == NOTE_HEADER_BYTES + size &&
		memcmp(note.data + NOTE_HEADER_BYTES, data, size) == 0);
	return 0;
}
