/* How compilers make a switch jump. */
#include "lib/arch/listing.h"

enum { LONGEST_DISPATCH = 16 }; /* instructions from a table's address to the jump */

bool
listing_dispatches(const struct listing *listing, const struct line *line)
{
	if (line->instruction.table_entry_size != sizeof(uint64_t))
		return false;
	if (line->instruction.flow == FLOW_INDIRECT_JUMP)
		return true;
	return line->operands.destination != NO_REGISTER && line < &vec_last(listing) &&
	       line[1].instruction.flow == FLOW_INDIRECT_JUMP &&
	       line[1].operands.source == line->operands.destination;
}

bool
listing_consumes_address(const struct listing *listing, const struct line *line)
{
	const int8_t holder = line->operands.destination;

	if (holder == NO_REGISTER || (CALLEE_SAVED_REGISTERS >> holder & 1))
		return false;
	for (int i = 0; i < LONGEST_DISPATCH && line++ < &vec_last(listing); i++) {
		const enum flow flow = line->instruction.flow;

		if (flow == FLOW_INDIRECT_JUMP)
			return true;
		if (flow_is_call(flow) || !flow_goes_on(flow) || line->operands.source == holder)
			break;
	}
	return false;
}
