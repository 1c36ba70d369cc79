#include "lib/arch/listing.h"

bool
listing_read(struct listing *listing, struct bytes code, uint64_t address)
{
	bool is_whole = true;

	listing->count = 0;
	for (size_t offset = 0; offset < code.size;) {
		vec_reserve(listing, 1);

		struct listed_instruction *const line = &listing->items[listing->count];
		if (insn_decode_operands((struct bytes){code.data + offset, code.size - offset},
					 address + offset, &line->instruction, &line->operands)) {
			offset += line->instruction.length;
			listing->count++;
		} else {
			is_whole = false;
			offset++;
		}
	}
	return is_whole;
}

void
listing_deinit(struct listing *listing)
{
	vec_deinit(listing);
}
