#include "lbrsample/emulator/decode.h"

#include <sys/param.h>

static uint8_t
number_or_zero(ZydisRegister name)
{
	return name == ZYDIS_REGISTER_NONE ? ALWAYS_ZERO : general_number(name);
}

static bool
is_register(const ZydisDecodedOperand *operand, ZydisRegisterClass class)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       ZydisRegisterGetClass(operand->reg.value) == class;
}

/* Writing such a register replaces all 64 bits. */
static bool
is_whole_register(const ZydisDecodedOperand *operand)
{
	return is_register(operand, ZYDIS_REGCLASS_GPR64) ||
	       is_register(operand, ZYDIS_REGCLASS_GPR32);
}

static bool
is_memory(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

/* The displacement starts as the next instruction's address, for the operands relative to it. */
static void
take_address(struct operation *operation, const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *const address = &operand->mem;

	if (ZydisRegisterGetClass(address->base) != ZYDIS_REGCLASS_IP) {
		operation->base = number_or_zero(address->base);
		operation->displacement = 0;
	}
	operation->displacement += (uint64_t)address->disp.value;
	operation->index = address->type == ZYDIS_MEMOP_TYPE_VSIB
				   ? (uint8_t)ZydisRegisterGetId(address->index)
				   : number_or_zero(address->index);
	operation->scale = address->scale;
	if (address->type == ZYDIS_MEMOP_TYPE_AGEN)
		return;
	operation->size = (uint8_t)(operand->size / 8);
	if (address->segment == ZYDIS_REGISTER_FS)
		operation->segment = FS_BASE;
	else if (address->segment == ZYDIS_REGISTER_GS)
		operation->segment = GS_BASE;
}

/* Makes the operand the operation's value, if it is of a kind that can be one. */
static bool
take_value(struct operation *operation, const ZydisDecodedOperand *operand)
{
	if (is_memory(operand) &&
	    (operand->size <= 64 || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)) {
		take_address(operation, operand);
	} else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operation->displacement = operand->imm.value.u +
					  (operand->imm.is_relative ? operation->displacement : 0);
		operation->short_address = false;
	} else if (is_whole_register(operand)) {
		operation->base = general_number(operand->reg.value);
		operation->displacement = 0;
		operation->short_address = false;
	} else {
		return false;
	}
	return true;
}

static enum operation_kind
decode_computation(struct operation *operation, const struct decoded *decoded, struct stubs *stubs)
{
	operation->stub = stubs_get(stubs, decoded);
	if (!operation->stub)
		return OP_UNSUPPORTED;
	for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
		if (is_memory(&decoded->operands[i])) {
			take_address(operation, &decoded->operands[i]);
			return OP_COMPUTE_MEMORY;
		}
	}
	return OP_COMPUTE;
}

/* Plain moves are half of all instructions, and are quicker without a stub. */
static enum operation_kind
decode_move(struct operation *operation, const struct decoded *decoded, struct stubs *stubs)
{
	const ZydisDecodedOperand *const to = &decoded->operands[0], *const from = to + 1;

	if (is_whole_register(to) && take_value(operation, from)) {
		operation->reg = general_number(to->reg.value);
		return to->size == 64 ? OP_SET_64 : OP_SET_32;
	}
	if (is_memory(to) && is_whole_register(from)) {
		take_address(operation, to);
		operation->reg = general_number(from->reg.value);
		return OP_STORE;
	}
	return decode_computation(operation, decoded, stubs);
}

static enum operation_kind
decode_bit_test(struct operation *operation, const struct decoded *decoded, struct stubs *stubs)
{
	const enum operation_kind kind = decode_computation(operation, decoded, stubs);

	if (kind != OP_COMPUTE_MEMORY || decoded->operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER)
		return kind;
	operation->reg = general_number(decoded->operands[1].reg.value);
	return OP_COMPUTE_BIT;
}

static enum operation_kind
decode_conditional(struct operation *operation, const struct decoded *decoded)
{
	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_JRCXZ:
		operation->variant = CONDITION_RCX_ZERO;
		break;
	case ZYDIS_MNEMONIC_LOOP:
		operation->variant = CONDITION_LOOP;
		break;
	case ZYDIS_MNEMONIC_LOOPE:
	case ZYDIS_MNEMONIC_LOOPNE:
	case ZYDIS_MNEMONIC_JECXZ:
	case ZYDIS_MNEMONIC_JKNZD:
	case ZYDIS_MNEMONIC_JKZD:
		return OP_UNSUPPORTED;
	default:
		operation->variant = decoded->instruction.opcode & 0xf;
	}
	return take_value(operation, &decoded->operands[0]) ? OP_CONDITIONAL : OP_UNSUPPORTED;
}

static enum operation_kind
decode_string(struct operation *operation, const ZydisDecodedInstruction *instruction)
{
	/* By their opcodes, which run in pairs from 0xa4; test takes up the third. */
	static const uint8_t variants[] = {STRING_MOVE,  STRING_COMPARE, 0,
					   STRING_STORE, STRING_LOAD,    STRING_SCAN};

	if (operation->short_address ||
	    instruction->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS))
		return OP_UNSUPPORTED;
	operation->variant = variants[(instruction->opcode - 0xa4) / 2];
	operation->size = instruction->opcode & 1 ? instruction->operand_width / 8 : 1;
	if (instruction->attributes & ZYDIS_ATTRIB_HAS_REPNE)
		operation->reg = REPEAT_WHILE_UNEQUAL;
	else if (instruction->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE))
		operation->reg = REPEAT_WHILE_EQUAL;
	else
		operation->reg = REPEAT_NOT;
	return OP_STRING;
}

/* AVX2 has the operands as destination, memory, mask; AVX-512 as destination, mask, memory. */
static enum operation_kind
decode_gather(struct operation *operation, const struct decoded *decoded)
{
	const ZydisDecodedInstruction *const instruction = &decoded->instruction;
	const bool is_avx2 = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX;
	const ZydisDecodedOperand *const memory = &decoded->operands[is_avx2 ? 1 : 2];
	const ZydisDecodedOperand *const mask = &decoded->operands[is_avx2 ? 2 : 1];

	if (!is_memory(memory) || instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
	    operation->short_address)
		return OP_UNSUPPORTED;
	take_address(operation, memory);
	operation->reg = (uint8_t)ZydisRegisterGetId(decoded->operands[0].reg.value);
	operation->size = (is_avx2 ? instruction->raw.vex.W : instruction->raw.evex.W) ? 8 : 4;
	operation->variant = instruction->opcode & 1 ? 8 : 4;
	operation->gather = (struct gather){
		.count = (uint8_t)(instruction->avx.vector_length / 8 /
				   MAX(operation->size, operation->variant)),
		.mask = (uint8_t)ZydisRegisterGetId(mask->reg.value),
		.mask_is_vector = is_avx2,
	};
	return OP_GATHER;
}

static enum operation_kind
decode_by_category(struct operation *operation, const struct decoded *decoded, struct stubs *stubs)
{
	switch (decoded->instruction.meta.category) {
	case ZYDIS_CATEGORY_CLDEMOTE:
	case ZYDIS_CATEGORY_CLFLUSHOPT:
	case ZYDIS_CATEGORY_CLWB:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
	case ZYDIS_CATEGORY_WIDENOP:
		return OP_NOTHING;
	case ZYDIS_CATEGORY_COND_BR:
		return decode_conditional(operation, decoded);
	case ZYDIS_CATEGORY_STRINGOP:
		return decode_string(operation, &decoded->instruction);
	case ZYDIS_CATEGORY_AVX2GATHER:
	case ZYDIS_CATEGORY_GATHER:
		return decode_gather(operation, decoded);
	default:
		return decode_computation(operation, decoded, stubs);
	}
}

/* Pushes, pops and jumps of other than 64 bits, and far ones, belong to no Linux program. */
static enum operation_kind
decode_stack_or_jump(struct operation *operation, const struct decoded *decoded)
{
	const ZydisDecodedInstruction *const instruction = &decoded->instruction;
	const ZydisDecodedOperand *const first = &decoded->operands[0];

	if (instruction->operand_width != 64 ||
	    instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return OP_UNSUPPORTED;
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_LEAVE:
		return OP_LEAVE;
	case ZYDIS_MNEMONIC_RET:
		operation->displacement =
			instruction->operand_count_visible ? first->imm.value.u : 0;
		return OP_RETURN;
	case ZYDIS_MNEMONIC_POP:
		if (!is_whole_register(first))
			return OP_UNSUPPORTED;
		operation->reg = general_number(first->reg.value);
		return OP_POP;
	case ZYDIS_MNEMONIC_PUSH:
		return take_value(operation, first) ? OP_PUSH : OP_UNSUPPORTED;
	case ZYDIS_MNEMONIC_CALL:
		return take_value(operation, first) ? OP_CALL : OP_UNSUPPORTED;
	default:
		return take_value(operation, first) ? OP_JUMP : OP_UNSUPPORTED;
	}
}

static enum operation_kind
decode(struct operation *operation, const struct decoded *decoded, struct stubs *stubs)
{
	const ZydisMnemonic mnemonic = decoded->instruction.mnemonic;

	switch (mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
		return decode_move(operation, decoded, stubs);
	case ZYDIS_MNEMONIC_XCHG:
		/* Encoded afresh, "xchg %eax, %eax" would be a nop, which clears no upper half. */
		if (is_whole_register(decoded->operands) &&
		    is_whole_register(decoded->operands + 1) &&
		    decoded->operands[0].reg.value == decoded->operands[1].reg.value)
			return decode_move(operation, decoded, stubs);
		return decode_computation(operation, decoded, stubs);
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_LEAVE:
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_RET:
		return decode_stack_or_jump(operation, decoded);
	case ZYDIS_MNEMONIC_BT:
	case ZYDIS_MNEMONIC_BTC:
	case ZYDIS_MNEMONIC_BTR:
	case ZYDIS_MNEMONIC_BTS:
		return decode_bit_test(operation, decoded, stubs);
	case ZYDIS_MNEMONIC_VZEROALL:
	case ZYDIS_MNEMONIC_VZEROUPPER:
		operation->size = mnemonic == ZYDIS_MNEMONIC_VZEROALL ? 0 : XMM_BYTES;
		return OP_CLEAR_VECTORS;
	case ZYDIS_MNEMONIC_CLD:
	case ZYDIS_MNEMONIC_STD:
		operation->displacement = mnemonic == ZYDIS_MNEMONIC_STD;
		return OP_SET_DIRECTION;
	case ZYDIS_MNEMONIC_CLFLUSH:
	case ZYDIS_MNEMONIC_ENDBR64:
	case ZYDIS_MNEMONIC_LFENCE:
	case ZYDIS_MNEMONIC_MFENCE:
	case ZYDIS_MNEMONIC_RDSSPD:
	case ZYDIS_MNEMONIC_RDSSPQ:
	case ZYDIS_MNEMONIC_SFENCE:
		return OP_NOTHING;
	case ZYDIS_MNEMONIC_XBEGIN:
		return OP_BEGIN_TRANSACTION;
	case ZYDIS_MNEMONIC_XEND:
		return OP_END_TRANSACTION;
	case ZYDIS_MNEMONIC_XTEST:
		return OP_TEST_TRANSACTION;
	case ZYDIS_MNEMONIC_XABORT:
		return OP_ABORT_TRANSACTION;
	case ZYDIS_MNEMONIC_PAUSE:
		return OP_PAUSE;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_SYSCALL:
		return OP_SYSTEM_CALL;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
		return OP_FAULT;
	default:
		return decode_by_category(operation, decoded, stubs);
	}
}

struct operation
operation_decode(struct stubs *stubs, struct bytes code, uint64_t address)
{
	ZydisDecoder decoder;
	struct decoded decoded;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size,
						 &decoded.instruction, decoded.operands)))
		return (struct operation){.kind = OP_UNSUPPORTED,
					  .displacement = ZYDIS_MNEMONIC_INVALID};

	struct operation operation = {
		.displacement = address + decoded.instruction.length,
		.length = decoded.instruction.length,
		.base = ALWAYS_ZERO,
		.index = ALWAYS_ZERO,
		.segment = ALWAYS_ZERO,
		.short_address = decoded.instruction.address_width == 32,
	};
	operation.kind = (uint8_t)decode(&operation, &decoded, stubs);
	if (operation.kind == OP_UNSUPPORTED)
		operation.displacement = decoded.instruction.mnemonic;
	return operation;
}
