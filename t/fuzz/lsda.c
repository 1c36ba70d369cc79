/* Exception tables: every field that the parser offers for patching lies in the table. */
#include "fuzz.h"
#include "lib/elf/eh_frame.h"

enum { TABLE_ADDRESS = 0x400000, FUNCTION_ADDRESS = 0x300000 };

static void
check_pointer(const struct eh_pointer *pointer, size_t table_size)
{
	require(pointer->size <= 8 && pointer->place > TABLE_ADDRESS &&
		pointer->place + pointer->size <= TABLE_ADDRESS + table_size);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(lsda_deinit) struct lsda lsda = {0};

	if (!lsda_parse(&lsda, (struct located_bytes){{data, size}, TABLE_ADDRESS},
			FUNCTION_ADDRESS))
		return 0;
	check_pointer(&lsda.base, size);
	vec_for_each (pad, &lsda.landing_pads)
		check_pointer(pad, size);
	vec_for_each (type, &lsda.types)
		check_pointer(type, size);
	require(lsda.landing_pads.count + lsda.types.count <= size);
	return 0;
}
