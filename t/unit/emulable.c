/*
 * Decodes each file's .text as lbrsample would on a machine with AVX-512, and checks that every
 * stub holds the instruction that it was made for.  Prints "MNEMONIC" for each instruction that
 * cannot be emulated, and last the number of stubs checked and of those for AVX-512.
 */
#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "lbrsample/emulator/decode.h"
#include "lib/elf/image.h"

static size_t checked, checked_avx512;

static bool
decode(struct bytes code, struct decoded *ret)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
						   &ret->instruction, ret->operands));
}

static bool
same_operand(const ZydisDecodedOperand *original, const ZydisDecodedOperand *copy)
{
	if (original->type != copy->type)
		return false;
	if (original->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return original->imm.value.u == copy->imm.value.u ||
		       sign_extend(original->imm.value.u, original->size / 8 ?: 1) ==
			       sign_extend(copy->imm.value.u, copy->size / 8 ?: 1);
	if (original->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return original->size == copy->size && !copy->mem.disp.value && !copy->mem.index;
	return original->size == copy->size && (original->reg.value == copy->reg.value ||
						general_number(original->reg.value) == RSP);
}

static bool
same_instruction(const struct decoded *original, const struct decoded *copy)
{
	const ZydisDecodedInstruction *const a = &original->instruction, *const b =
										 &copy->instruction;
	/* The encoder may exchange the operands of these. */
	const size_t swap = a->mnemonic == ZYDIS_MNEMONIC_XCHG &&
			    !same_operand(original->operands, copy->operands);

	if (a->mnemonic != b->mnemonic || a->operand_count != b->operand_count ||
	    a->avx.mask.mode != b->avx.mask.mode ||
	    a->avx.broadcast.mode != b->avx.broadcast.mode ||
	    a->avx.rounding.mode != b->avx.rounding.mode)
		return false;
	for (size_t i = 0; i < a->operand_count; i++) {
		if (!same_operand(&original->operands[i], &copy->operands[i ^ swap]))
			return false;
	}
	return true;
}

static bool
stub_holds(stub_function *stub, const struct decoded *original)
{
	struct decoded step;

	for (const uint8_t *next = (const uint8_t *)stub;
	     decode((struct bytes){next, ZYDIS_MAX_INSTRUCTION_LENGTH}, &step) &&
	     step.instruction.mnemonic != ZYDIS_MNEMONIC_RET;
	     next += step.instruction.length) {
		if (same_instruction(original, &step))
			return true;
	}
	return false;
}

/* Returns the instruction's length. */
static size_t
check_instruction(struct stubs *stubs, struct bytes code, uint64_t address)
{
	const size_t used = stubs->used;
	const struct operation operation = operation_decode(stubs, code, address);
	struct decoded original;

	if (!decode(code, &original))
		return 1;

	const char *const name = ZydisMnemonicGetString(original.instruction.mnemonic);
	if (operation.kind == OP_UNSUPPORTED)
		puts(name);
	if (stubs->used != used) {
		if (!stub_holds(operation.stub, &original))
			die("the stub for %s at %#" PRIx64 " does something else", name, address);
		checked++;
		checked_avx512 += original.instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
	}
	return operation.length;
}

int
main(int argc, char **argv)
{
	AUTO(stubs_deinit) struct stubs stubs;

	must(stubs_init(&stubs));
	stubs.vector_bytes = ZMM_BYTES;
	for (int i = 1; i < argc; i++) {
		AUTO(image_deinit) struct image image = {0};
		must(image_open(&image, argv[i]));

		const struct section *const text = image_section_by_name(&image, ".text");
		for (size_t at = 0; text && at < text->bytes.size;)
			at += check_instruction(
				&stubs,
				(struct bytes){text->bytes.data + at, text->bytes.size - at},
				text->header.sh_addr + at);
	}
	printf("%zu %zu\n", checked, checked_avx512);
	return EXIT_SUCCESS;
}
