#include "elfrecover/shapes.h"

enum { BYTES_FOR_GUESS = 3, SIGN = 0x80 };

static uint64_t
first_bytes(uint64_t bytes, size_t count)
{
	return count < sizeof(bytes) ? bytes & ((UINT64_C(1) << 8 * count) - 1) : bytes;
}

static size_t
slot_of(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SHAPE_SLOT_BITS);
}

static bool
decode_shape(struct bytes code, struct shape *ret)
{
	struct instruction instruction;
	struct operands operands;

	if (!insn_decode_operands(code, 0, &instruction, &operands))
		return false;
	*ret = (struct shape){
		.key_size = operands.fields.count ? (uint8_t)operands.fields.items[0].place
						  : instruction.length,
		.length = instruction.length,
		.flow = instruction.flow,
		.kind = instruction.kind,
		.table_entry_size = instruction.table_entry_size,
		.has_register_source = operands.source != NO_REGISTER,
		.field_count = operands.fields.count,
	};
	for (size_t i = 0; i < operands.fields.count; i++) {
		ret->fields[i].offset = (uint8_t)operands.fields.items[i].place;
		ret->fields[i].size = operands.fields.items[i].size;
		ret->fields[i].kind = operands.fields.items[i].kind;
	}
	return true;
}

const struct shape *
shape_of(struct shapes *shapes, struct bytes code)
{
	struct shape *const fresh = &shapes->last_decoded;
	uint64_t bytes = 0;

	if (code.size >= sizeof(bytes))
		memcpy(&bytes, code.data, sizeof(bytes));
	else
		memcpy(&bytes, code.data, code.size);

	uint8_t *const key_size = &shapes->key_sizes[slot_of(first_bytes(bytes, BYTES_FOR_GUESS))];
	const uint64_t key = first_bytes(bytes, *key_size);
	const struct shape *const known = &shapes->slots[slot_of(key)];

	if (*key_size && known->key_size == *key_size && known->key == key &&
	    known->length <= code.size)
		return known;
	if (!decode_shape(code, fresh))
		return NULL;
	if (fresh->key_size <= sizeof(bytes)) {
		*key_size = fresh->key_size;
		fresh->key = first_bytes(bytes, fresh->key_size);
		shapes->slots[slot_of(fresh->key)] = *fresh;
	}
	return fresh;
}

struct field
shape_field(const struct shape *shape, size_t index, const uint8_t *code, uint64_t address)
{
	const uint8_t offset = shape->fields[index].offset, size = shape->fields[index].size;
	const uint8_t kind = shape->fields[index].kind;
	uint64_t value = code[offset + size - 1] & SIGN ? UINT64_MAX : 0;

	for (size_t i = size; i--;)
		value = value << 8 | code[offset + i];
	if (kind == FIELD_BRANCH || kind == FIELD_RELATIVE)
		value += address + shape->length;
	return (struct field){address + offset, value, size, kind};
}
