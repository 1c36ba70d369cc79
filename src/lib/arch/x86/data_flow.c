#include "lib/arch/data_flow.h"

#include <Zydis/Zydis.h>

static uint16_t
mask_of(ZydisRegister part)
{
	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64)
		return 0;
	return (uint16_t)(1U << ZydisRegisterGetId(whole));
}

static void
add_operand(struct data_flow *flow, const ZydisDecodedOperand *operand)
{
	const bool is_hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
	const bool is_read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	const bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    !(is_hidden && operand->mem.base == ZYDIS_REGISTER_RSP)) {
		flow->addresses |= mask_of(operand->mem.base) | mask_of(operand->mem.index);
		flow->loads |= is_read;
		flow->stores |= is_written;
	} else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		   !(is_hidden && operand->reg.value == ZYDIS_REGISTER_RSP)) {
		const uint16_t mask = mask_of(operand->reg.value);

		flow->reads |= is_read ? mask : 0;
		flow->writes |= is_written ? mask : 0;
		flow->overwrites |= operand->actions & ZYDIS_OPERAND_ACTION_WRITE ? mask : 0;
	}
}

static void
classify_value(struct data_flow *flow, const ZydisDecodedInstruction *decoded,
	       const ZydisDecodedOperand *operands)
{
	const bool with_zero = decoded->raw.imm[0].size && !decoded->raw.imm[0].value.u;
	const bool with_itself = decoded->operand_count_visible == 2 &&
				 operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
				 operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
				 operands[0].reg.value == operands[1].reg.value;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		flow->value = VALUE_PUSHED;
		break;
	case ZYDIS_MNEMONIC_POP:
		flow->value = VALUE_POPPED;
		break;
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_SBB:
		/* The result does not depend on the register. */
		if (with_itself)
			flow->reads = 0;
		break;
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_SHL:
		flow->value = with_zero ? VALUE_KEPT : VALUE_OTHER;
		break;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
	case ZYDIS_MNEMONIC_LEA:
		flow->value = with_zero ? VALUE_KEPT : VALUE_ADDED;
		break;
	default:
		if (decoded->operand_width == 64 && (decoded->mnemonic == ZYDIS_MNEMONIC_MOV ||
						     decoded->meta.category == ZYDIS_CATEGORY_CMOV))
			flow->value = VALUE_COPIED;
	}
}

bool
insn_data_flow(struct bytes code, struct data_flow *ret)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	*ret = (struct data_flow){0};
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!code.size || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
							       &decoded, operands)))
		return false;
	if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
		return true;
	for (unsigned i = 0; i < decoded.operand_count; i++)
		add_operand(ret, &operands[i]);
	classify_value(ret, &decoded, operands);
	return true;
}
