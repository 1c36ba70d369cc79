#include "lbrsample/emulator/string_ops.h"

#include <sys/param.h>

/* With both numbers at the top of a word, a 64-bit comparison serves for every size. */
static uint32_t
flags_of_comparison(uint64_t left, uint64_t right, unsigned size)
{
	const unsigned shift = 64 - 8 * size;
	const uint64_t difference = left - right;
	int64_t unused;

	left <<= shift;
	right <<= shift;
	return (left < right ? FLAG_CARRY : 0) | (left == right ? FLAG_ZERO : 0) |
	       ((left - right) >> 63 ? FLAG_SIGN : 0) |
	       (__builtin_parity(difference & 0xff) ? 0 : FLAG_PARITY) |
	       (__builtin_sub_overflow((int64_t)left, (int64_t)right, &unused) ? FLAG_OVERFLOW : 0);
}

static bool
reads_source(enum string_variant variant)
{
	return variant != STRING_STORE && variant != STRING_SCAN;
}

static bool
run_element(struct cpu *cpu, struct memory *memory, enum string_variant variant, unsigned size)
{
	uint64_t *const registers = cpu->registers;
	uint64_t value = registers[RAX], other = 0;

	if (reads_source(variant) && !memory_load(memory, registers[RSI], &value, size))
		return false;
	switch (variant) {
	case STRING_LOAD:
		registers[RAX] = size == 4 ? (uint32_t)value : value;
		return true;
	case STRING_MOVE:
	case STRING_STORE:
		return memory_store(memory, registers[RDI], &value, size);
	default:
		if (!memory_load(memory, registers[RDI], &other, size))
			return false;
		cpu->flags = flags_of_comparison(value, other, size);
		return true;
	}
}

/* The short cut for memcpy() and memset(), up to the end of a page.  Returns the elements done. */
static uint64_t
run_stretch(struct cpu *cpu, struct memory *memory, enum string_variant variant, unsigned size)
{
	const uint64_t source = cpu->registers[RSI], destination = cpu->registers[RDI];
	uint64_t bytes = bytes_to_page_end(destination);

	if (cpu->backwards || (variant != STRING_MOVE && variant != STRING_STORE))
		return 0;
	/* A copy that overtakes its source must see what it wrote. */
	if (variant == STRING_MOVE)
		bytes = MIN(MIN(bytes, bytes_to_page_end(source)), destination - source);

	const uint64_t count = MIN(cpu->registers[RCX], bytes / size);
	uint8_t *const to = memory_at(memory, destination);
	const void *const from =
		variant == STRING_MOVE ? memory_at(memory, source) : (void *)&cpu->registers[RAX];
	if (!count || !to || !from)
		return 0;
	if (variant == STRING_MOVE) {
		memmove(to, from, count * size);
		return count;
	}
	memcpy(to, from, size);
	for (size_t done = size; done < count * size; done *= 2)
		memcpy(to + done, to, MIN(done, count * size - done));
	return count;
}

static void
advance(struct cpu *cpu, enum string_variant variant, uint64_t bytes)
{
	const uint64_t step = cpu->backwards ? -bytes : bytes;

	if (reads_source(variant))
		cpu->registers[RSI] += step;
	if (variant != STRING_LOAD)
		cpu->registers[RDI] += step;
}

bool
run_string(struct cpu *cpu, struct memory *memory, const struct operation *operation)
{
	const enum string_variant variant = operation->variant;
	const bool repeats = operation->reg != REPEAT_NOT;
	const bool compares = variant == STRING_COMPARE || variant == STRING_SCAN;

	while (!repeats || cpu->registers[RCX]) {
		uint64_t count = repeats ? run_stretch(cpu, memory, variant, operation->size) : 0;
		if (!count && !run_element(cpu, memory, variant, operation->size))
			return false;
		count = MAX(count, 1);
		advance(cpu, variant, count * operation->size);
		if (!repeats)
			break;
		cpu->registers[RCX] -= count;
		if (compares && !(cpu->flags & FLAG_ZERO) == (operation->reg == REPEAT_WHILE_EQUAL))
			break;
	}
	return true;
}

static bool
is_selected(const struct cpu *cpu, const struct operation *operation, size_t element)
{
	const struct gather *const gather = &operation->gather;

	if (gather->mask_is_vector)
		return cpu->vectors[gather->mask][(element + 1) * operation->size - 1] >> 7;
	return cpu->masks[gather->mask] >> element & 1;
}

bool
run_gather(struct cpu *cpu, struct memory *memory, const struct operation *operation)
{
	const struct gather *const gather = &operation->gather;
	const uint64_t base = cpu->registers[operation->segment] + cpu->registers[operation->base] +
			      operation->displacement;
	const size_t size = operation->size, index_size = operation->variant;
	uint8_t *const result = cpu->vectors[operation->reg];

	for (size_t i = 0; i < gather->count; i++) {
		uint64_t index = 0;
		memcpy(&index, cpu->vectors[operation->index] + i * index_size, index_size);
		index = sign_extend(index, index_size);
		if (is_selected(cpu, operation, i) &&
		    !memory_load(memory, base + index * operation->scale, result + i * size, size))
			return false;
	}
	memset(result + gather->count * size, 0, ZMM_BYTES - gather->count * size);
	if (gather->mask_is_vector)
		memset(cpu->vectors[gather->mask], 0, ZMM_BYTES);
	else
		cpu->masks[gather->mask] = 0;
	return true;
}
