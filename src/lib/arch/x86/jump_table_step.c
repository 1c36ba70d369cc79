#include "lib/arch/x86/jump_table_step.h"

#include <Zydis/Zydis.h>

static const ZydisDecoder *
decoder(void)
{
	static _Thread_local ZydisDecoder instance;
	static _Thread_local bool ready;

	if (!ready)
		ZydisDecoderInit(&instance, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ready = true;
	return &instance;
}

/* Of the general register that it is part of. */
static int8_t
number_of(ZydisRegister name)
{
	const ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	return (int8_t)(whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
				? (int)(whole - ZYDIS_REGISTER_RAX)
				: NO_REGISTER);
}

/* The register whose low bits the operand is. */
static int8_t
low_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
		return NO_REGISTER;
	return number_of(operand->reg.value);
}

static void
read_source(struct stepper *step, const ZydisDecodedOperand *operand)
{
	step->source = low_register(operand);
	step->bits = (uint8_t)operand->size;
	step->reads_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static void
read_effects(struct stepper *step, const ZydisDecodedInstruction *decoded,
	     const ZydisDecodedOperand *operands)
{
	const ZydisAccessedFlags *const flags = decoded->cpu_flags;

	step->writes_flags =
		flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
	for (const ZydisDecodedOperand *operand = operands;
	     operand < operands + decoded->operand_count; operand++) {
		const bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_written)
			step->written |= register_mask(number_of(operand->reg.value));
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
			continue;
		step->writes_memory |= is_written;
		step->memory = (struct memory_operand){
			operand->mem.disp.value, number_of(operand->mem.base),
			number_of(operand->mem.index), operand->mem.scale};
		if (operand->mem.base == ZYDIS_REGISTER_RIP)
			step->memory.displacement += (int64_t)instruction_end(&step->instruction);
	}
}

static enum operation
read_address(struct stepper *step)
{
	const struct memory_operand *const memory = &step->memory;

	step->reads_memory = false;
	step->constant = (uint64_t)memory->displacement;
	if (memory->base == NO_REGISTER && memory->index == NO_REGISTER)
		return OPERATION_CONSTANT;
	if (memory->scale != 1 || memory->displacement)
		return OPERATION_ARITHMETIC;
	step->source = memory->base;
	step->addend = memory->index;
	return OPERATION_ADD;
}

/* Of an instruction that writes a whole register. */
static enum operation
read_assignment(struct stepper *step, ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
	const bool has_constant = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	const unsigned width = operands[0].size;

	read_source(step, &operands[1]);
	if (has_constant)
		step->constant = operands[1].imm.value.u;
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_CDQE:
		return has_constant ? OPERATION_CONSTANT : OPERATION_COPY;
	case ZYDIS_MNEMONIC_LEA:
		return read_address(step);
	case ZYDIS_MNEMONIC_ADD:
		step->addend = step->destination;
		return has_constant ? OPERATION_ARITHMETIC : OPERATION_ADD;
	case ZYDIS_MNEMONIC_AND:
		return has_constant ? OPERATION_AT_MOST : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_SHR:
		step->constant = UINT64_MAX >> (64 - width) >> (step->constant % width);
		return step->constant <= UINT32_MAX ? OPERATION_AT_MOST : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_XOR:
		return step->source == step->destination ? OPERATION_CONSTANT : OPERATION_OTHER;
	case ZYDIS_MNEMONIC_SUB:
		return OPERATION_ARITHMETIC;
	default:
		return OPERATION_OTHER;
	}
}

bool
step_decode(struct bytes code, uint64_t address, struct stepper *ret)
{
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	*ret = (struct stepper){
		.destination = NO_REGISTER, .source = NO_REGISTER, .addend = NO_REGISTER};
	if (!insn_decode(code, address, &ret->instruction))
		return false;
	if (ret->instruction.kind == INSN_NOP ||
	    (ret->instruction.target && ret->instruction.flow != FLOW_NEXT))
		return true;
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeFull(decoder(), code.data, code.size, &decoded, operands)))
		return false;
	read_effects(ret, &decoded, operands);
	if (ret->instruction.flow == FLOW_INDIRECT_JUMP) {
		read_source(ret, &operands[0]);
	} else if (decoded.operand_count < 2) {
		return true;
	} else if (decoded.mnemonic == ZYDIS_MNEMONIC_CMP &&
		   operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		read_source(ret, &operands[0]);
		ret->operation = OPERATION_COMPARE;
		ret->constant = operands[1].imm.value.u & UINT64_MAX >> (64 - ret->bits);
	} else if (operands[0].size >= 32 && low_register(&operands[0]) != NO_REGISTER) {
		ret->destination = low_register(&operands[0]);
		ret->operation = (uint8_t)read_assignment(ret, decoded.mnemonic, operands);
	}
	return true;
}
