/* Unwind tables: whatever the parser accepts, a writer may copy and patch. */
#include "lib/elf/eh_frame.h"
#include "fuzz.h"

enum { SECTION_ADDRESS = 0x400000 };

static void
check_pointer(const struct eh_pointer *pointer, struct located_bytes record)
{
	if (pointer->value || pointer->size)
		require(pointer->size <= 8 && pointer->place >= record.address + 8 &&
			pointer->place + pointer->size <= record.address + record.bytes.size);
}

static void
check_record(struct located_bytes record, struct bytes section)
{
	const uint64_t offset = record.address - SECTION_ADDRESS;

	require(offset < section.size && record.bytes.size <= section.size - offset &&
		record.bytes.data == section.data + offset);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct bytes section = {data, size};
	AUTO(eh_frame_deinit) struct eh_frame frame = {0};

	if (!eh_frame_parse(&frame, (struct located_bytes){section, SECTION_ADDRESS}))
		return 0;
	vec_for_each (function, &frame.functions) {
		check_record(function->fde, section);
		check_record(function->cie, section);
		check_pointer(&function->start, function->fde);
		check_pointer(&function->lsda, function->fde);
		check_pointer(&function->personality, function->cie);
	}
	return 0;
}
