/* The entries of functions, and the jumps that are written over them. */
#include "lib/arch/arch.h"
#include "lib/base/vec.h"

enum { JUMP_OPCODE = 0xe9 };

size_t
entry_marker_length(struct bytes code)
{
	static const uint8_t endbr64[LONGEST_ENTRY_MARKER] = {0xf3, 0x0f, 0x1e, 0xfa};

	return code.size >= sizeof(endbr64) && memcmp(code.data, endbr64, sizeof(endbr64)) == 0
		       ? sizeof(endbr64)
		       : 0;
}

void
jump_encode(uint8_t ret[ENTRY_JUMP_LENGTH], uint64_t address, uint64_t target)
{
	const uint32_t distance = (uint32_t)(target - address - ENTRY_JUMP_LENGTH);

	ret[0] = JUMP_OPCODE;
	memcpy(ret + 1, &distance, sizeof(distance));
}

bool
jump_decode(const uint8_t bytes[ENTRY_JUMP_LENGTH], uint64_t address, uint64_t *ret)
{
	int32_t distance;

	memcpy(&distance, bytes + 1, sizeof(distance));
	*ret = address + ENTRY_JUMP_LENGTH + (uint64_t)(int64_t)distance;
	return bytes[0] == JUMP_OPCODE;
}

bool
code_equal_but_for_jumps(struct bytes code, struct bytes patched)
{
	size_t jump_end = 0;

	if (patched.size < code.size)
		return false;
	for (size_t i = 0; i < code.size; i++) {
		if (patched.data[i] == JUMP_OPCODE)
			jump_end = i + ENTRY_JUMP_LENGTH;
		if (code.data[i] != patched.data[i] && i >= jump_end)
			return false;
	}
	return true;
}

bool
insn_displace(struct bytes code, uint64_t from, uint64_t to, uint8_t *out, size_t *ret_length)
{
	struct instruction instruction;
	struct operands operands;

	if (!insn_decode_operands(code, from, &instruction, &operands) ||
	    flow_is_call(instruction.flow) || instruction.flow == FLOW_TRAP)
		return false;
	memcpy(out, code.data, instruction.length);
	vec_for_each (field, &operands.fields) {
		const int64_t distance = (int64_t)(field->value - (to + instruction.length));
		const int32_t narrowed = (int32_t)distance;

		if (field->kind != FIELD_BRANCH && field->kind != FIELD_RELATIVE)
			continue;
		if (field->size != sizeof(narrowed) || narrowed != distance)
			return false;
		memcpy(out + (field->place - from), &narrowed, sizeof(narrowed));
	}
	*ret_length = instruction.length;
	return true;
}
