#include "lbrsample/emulator/host_safe.h"

/* A list of what is allowed, so that whatever a later Zydis learns to decode is not. */
static const bool pure_categories[ZYDIS_CATEGORY_MAX_VALUE + 1] = {
	[ZYDIS_CATEGORY_ADOX_ADCX] = true,   [ZYDIS_CATEGORY_AES] = true,
	[ZYDIS_CATEGORY_AVX] = true,         [ZYDIS_CATEGORY_AVX2] = true,
	[ZYDIS_CATEGORY_AVX512] = true,      [ZYDIS_CATEGORY_AVX512_BITALG] = true,
	[ZYDIS_CATEGORY_AVX512_VBMI] = true, [ZYDIS_CATEGORY_BINARY] = true,
	[ZYDIS_CATEGORY_BITBYTE] = true,     [ZYDIS_CATEGORY_BLEND] = true,
	[ZYDIS_CATEGORY_BMI1] = true,        [ZYDIS_CATEGORY_BMI2] = true,
	[ZYDIS_CATEGORY_BROADCAST] = true,   [ZYDIS_CATEGORY_CMOV] = true,
	[ZYDIS_CATEGORY_COMPRESS] = true,    [ZYDIS_CATEGORY_CONFLICT] = true,
	[ZYDIS_CATEGORY_CONVERT] = true,     [ZYDIS_CATEGORY_DATAXFER] = true,
	[ZYDIS_CATEGORY_EXPAND] = true,      [ZYDIS_CATEGORY_FCMOV] = true,
	[ZYDIS_CATEGORY_FMA4] = true,        [ZYDIS_CATEGORY_FP16] = true,
	[ZYDIS_CATEGORY_GFNI] = true,        [ZYDIS_CATEGORY_IFMA] = true,
	[ZYDIS_CATEGORY_KMASK] = true,       [ZYDIS_CATEGORY_LOGICAL] = true,
	[ZYDIS_CATEGORY_LOGICAL_FP] = true,  [ZYDIS_CATEGORY_LZCNT] = true,
	[ZYDIS_CATEGORY_MMX] = true,         [ZYDIS_CATEGORY_PCLMULQDQ] = true,
	[ZYDIS_CATEGORY_RDPID] = true,       [ZYDIS_CATEGORY_RDRAND] = true,
	[ZYDIS_CATEGORY_RDSEED] = true,      [ZYDIS_CATEGORY_ROTATE] = true,
	[ZYDIS_CATEGORY_SEMAPHORE] = true,   [ZYDIS_CATEGORY_SETCC] = true,
	[ZYDIS_CATEGORY_SHA] = true,         [ZYDIS_CATEGORY_SHIFT] = true,
	[ZYDIS_CATEGORY_SSE] = true,         [ZYDIS_CATEGORY_STTNI] = true,
	[ZYDIS_CATEGORY_VAES] = true,        [ZYDIS_CATEGORY_VBMI2] = true,
	[ZYDIS_CATEGORY_VEX] = true,         [ZYDIS_CATEGORY_VFMA] = true,
	[ZYDIS_CATEGORY_VPCLMULQDQ] = true,  [ZYDIS_CATEGORY_X87_ALU] = true,
};

static bool
only_computes(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_CLC:
	case ZYDIS_MNEMONIC_CMC:
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_LAHF:
	case ZYDIS_MNEMONIC_RDTSC:
	case ZYDIS_MNEMONIC_RDTSCP:
	case ZYDIS_MNEMONIC_SAHF:
	case ZYDIS_MNEMONIC_STC:
	case ZYDIS_MNEMONIC_XGETBV:
	case ZYDIS_MNEMONIC_XTEST:
		return true;
	default:
		return pure_categories[instruction->meta.category] &&
		       instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
		       !(instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED);
	}
}

static bool
note_register(const ZydisDecodedOperand *operand, struct register_use *use)
{
	const ZydisRegister name = operand->reg.value;

	switch (ZydisRegisterGetClass(name)) {
	case ZYDIS_REGCLASS_GPR8:
	case ZYDIS_REGCLASS_GPR16:
	case ZYDIS_REGCLASS_GPR32:
	case ZYDIS_REGCLASS_GPR64:
		use->general |= 1U << general_number(name);
		/* The stub keeps its own stack pointer, and must be able to name another. */
		return general_number(name) != RSP ||
		       (operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT &&
			operand->size >= 32);
	case ZYDIS_REGCLASS_XMM:
	case ZYDIS_REGCLASS_YMM:
	case ZYDIS_REGCLASS_ZMM:
		use->vectors |= 1U << ZydisRegisterGetId(name);
		return true;
	case ZYDIS_REGCLASS_MASK:
		/* As a write mask, k0 means none. */
		if (name != ZYDIS_REGISTER_K0 || operand->encoding != ZYDIS_OPERAND_ENCODING_MASK)
			use->masks |= 1U << ZydisRegisterGetId(name);
		return true;
	case ZYDIS_REGCLASS_FLAGS:
		use->flags = true;
		return true;
	case ZYDIS_REGCLASS_MMX:
	case ZYDIS_REGCLASS_X87:
		return true;
	default:
		return name == ZYDIS_REGISTER_MXCSR || name == ZYDIS_REGISTER_X87CONTROL ||
		       name == ZYDIS_REGISTER_X87STATUS || name == ZYDIS_REGISTER_X87TAG ||
		       name == ZYDIS_REGISTER_XCR0;
	}
}

static bool
note_operand(const ZydisDecodedOperand *operand, struct register_use *use)
{
	switch (operand->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		return note_register(operand, use);
	case ZYDIS_OPERAND_TYPE_MEMORY:
		return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
		       operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT && operand->size &&
		       operand->size <= LARGEST_OPERAND * 8;
	default:
		return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	}
}

bool
instruction_is_pure(const struct decoded *decoded, struct register_use *ret)
{
	*ret = (struct register_use){0};
	if (!only_computes(&decoded->instruction))
		return false;
	for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
		if (!note_operand(&decoded->operands[i], ret))
			return false;
	}
	return true;
}
