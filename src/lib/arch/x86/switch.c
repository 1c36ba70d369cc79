/* What compilers make of a switch, and of a constant argument. */
#include "lib/arch/listing.h"

enum { LONGEST_DISPATCH = 16 }; /* instructions from a table's address to the jump */

bool
listing_dispatches(const struct listing *listing, const struct listed_instruction *line)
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
listing_consumes_address(const struct listing *listing, const struct listed_instruction *line)
{
	const int8_t holder = line->operands.destination;

	if (holder == NO_REGISTER || (CALLEE_SAVED_REGISTERS >> holder & 1))
		return false;
	for (int i = 0; i < LONGEST_DISPATCH && line++ < &vec_last(listing); i++) {
		const enum flow flow = line->instruction.flow;

		if (flow == FLOW_INDIRECT_JUMP)
			return true;
		if (flow_is_call(flow) || !flow_goes_on(flow) ||
		    (line->instruction.kind == INSN_MOVE && line->operands.source == holder))
			break;
	}
	return false;
}

/* The nearest earlier line of that kind that sets the register, in the same block; or NULL. */
static const struct listed_instruction *
setter(const struct listing *listing, const struct listed_instruction *line, enum insn_kind kind,
       int8_t reg)
{
	for (int i = 0;
	     i < LONGEST_DISPATCH && line-- > listing->items && line->instruction.flow == FLOW_NEXT;
	     i++)
		if (line->operands.destination == reg)
			return line->instruction.kind == kind ? line : NULL;
	return NULL;
}

bool
listing_splits_dispatch(const struct listing *listing, const struct listed_instruction *line)
{
	const int8_t reg = line->operands.source;
	const struct listed_instruction *sum =
		reg == NO_REGISTER ? NULL : setter(listing, line, INSN_ADD, reg);
	const struct listed_instruction *entry = sum ? setter(listing, sum, INSN_WIDEN, reg) : NULL;

	return sum && (!entry || entry->operands.array != sum->operands.source);
}

bool
listing_passes_minus_one(const struct listing *listing, const struct listed_instruction *line)
{
	const struct operands *operands = &line->operands;

	if (operands->destination != FIRST_ARGUMENT || !operands->fields.count ||
	    operands->fields.items[0].value != UINT64_MAX)
		return false;
	for (int i = 0; i < LONGEST_DISPATCH && line++ < &vec_last(listing); i++)
		if (line->instruction.flow != FLOW_NEXT)
			return line->instruction.flow != FLOW_CALL;
	return false;
}
