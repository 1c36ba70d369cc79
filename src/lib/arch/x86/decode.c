#include "lib/arch/insn.h"

#include <Zydis/Zydis.h>

enum {
	OPCODE_ADD = 0x01,
	OPCODE_STORE = 0x89,
	OPCODE_LOAD = 0x8b,
	OPCODE_SET = 0xc7,
	OPCODE_LOOPNE = 0xe0,
	OPCODE_JRCXZ = 0xe3,
	CONDITION_CODES = 16,
};

static bool
decode(struct bytes code, ZydisDecodedInstruction *ret)
{
	static _Thread_local ZydisDecoder decoder;
	static _Thread_local bool ready;

	if (!ready) {
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
		ready = true;
	}
	return code.size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data,
								       code.size, ret));
}

static bool
is_rip_relative(const ZydisDecodedInstruction *decoded)
{
	return (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded->raw.modrm.mod == 0 &&
	       decoded->raw.modrm.rm == 5;
}

/* Whether its operand is `constant(,%index,8)`. */
static bool
indexes_pointers(const ZydisDecodedInstruction *decoded)
{
	return (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) && decoded->raw.modrm.mod == 0 &&
	       decoded->raw.sib.base == 5 && decoded->raw.sib.scale == 3;
}

static enum flow
flow_of(const ZydisDecodedInstruction *decoded)
{
	const bool is_direct = decoded->raw.imm[0].is_relative;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_XBEGIN:
		return FLOW_NEXT;
	default:
		return is_direct ? FLOW_CONDITIONAL : FLOW_NEXT;
	}
}

/* loop and jrcxz have no opposites, so they get numbers whose partners nothing else has. */
static uint8_t
condition_of(uint8_t opcode)
{
	if (opcode >= OPCODE_LOOPNE && opcode <= OPCODE_JRCXZ)
		return (uint8_t)(CONDITION_CODES + 2 * (opcode - OPCODE_LOOPNE));
	return opcode % CONDITION_CODES;
}

static enum insn_kind
kind_of(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return INSN_NOP;
	case ZYDIS_MNEMONIC_MOV:
		return INSN_MOVE;
	case ZYDIS_MNEMONIC_MOVSXD:
		return INSN_WIDEN;
	case ZYDIS_MNEMONIC_ADD:
		return INSN_ADD;
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_XOR:
		return INSN_BITWISE;
	case ZYDIS_MNEMONIC_LEA:
		return INSN_LOAD_ADDRESS;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_INT:
		return INSN_SYSTEM_CALL;
	case ZYDIS_MNEMONIC_XBEGIN:
		return INSN_BEGIN_TRANSACTION;
	default:
		return INSN_OTHER;
	}
}

static void
classify(const ZydisDecodedInstruction *decoded, uint64_t address, struct instruction *ret)
{
	*ret = (struct instruction){
		.address = address,
		.mnemonic = (uint16_t)decoded->mnemonic,
		.length = decoded->length,
		.flow = (uint8_t)flow_of(decoded),
		.kind = (uint8_t)kind_of(decoded->mnemonic),
	};
	if (decoded->raw.imm[0].is_relative)
		ret->target = instruction_end(ret) + decoded->raw.imm[0].value.u;
	if (ret->flow == FLOW_CONDITIONAL)
		ret->condition = condition_of(decoded->opcode);

	if (ret->kind == INSN_LOAD_ADDRESS && is_rip_relative(decoded)) {
		ret->table = instruction_end(ret) + (uint64_t)decoded->raw.disp.value;
		ret->table_entry_size = 4;
	} else if ((ret->flow == FLOW_INDIRECT_JUMP || ret->kind == INSN_MOVE) &&
		   indexes_pointers(decoded)) {
		ret->table = (uint64_t)decoded->raw.disp.value;
		ret->table_entry_size = 8;
	}
}

bool
insn_decode(struct bytes code, uint64_t address, struct instruction *ret)
{
	ZydisDecodedInstruction decoded;

	if (!decode(code, &decoded))
		return false;
	classify(&decoded, address, ret);
	return true;
}

static void
add_field(struct operands *operands, const struct instruction *instruction, enum field_kind kind,
	  uint8_t offset, uint8_t bits, uint64_t value)
{
	if (kind == FIELD_BRANCH || kind == FIELD_RELATIVE)
		value += instruction_end(instruction);
	operands->fields.items[operands->fields.count++] =
		(struct field){instruction->address + offset, value, bits / 8, (uint8_t)kind};
}

static void
read_fields(const ZydisDecodedInstruction *decoded, const struct instruction *instruction,
	    struct operands *ret)
{
	const struct ZydisDecodedInstructionRawDisp_ *displacement = &decoded->raw.disp;
	const struct ZydisDecodedInstructionRawImm_ *immediate = &decoded->raw.imm[0];

	if (displacement->size >= 32)
		add_field(ret, instruction,
			  is_rip_relative(decoded) ? FIELD_RELATIVE : FIELD_DISPLACEMENT,
			  displacement->offset, displacement->size, (uint64_t)displacement->value);
	if (immediate->is_relative || immediate->size >= 32)
		add_field(ret, instruction, immediate->is_relative ? FIELD_BRANCH : FIELD_IMMEDIATE,
			  immediate->offset, immediate->size, immediate->value.u);
}

/* The register in the r/m part of the ModRM byte, if that does not name memory. */
static int8_t
direct_register(const ZydisDecodedInstruction *decoded)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;

	return (int8_t)(raw->modrm.mod == 3 ? raw->modrm.rm | raw->rex.B << 3 : NO_REGISTER);
}

static void
read_registers(const ZydisDecodedInstruction *decoded, const struct instruction *instruction,
	       struct operands *ret)
{
	const int8_t reg = (int8_t)(decoded->raw.modrm.reg | decoded->raw.rex.R << 3);
	const bool is_move = instruction->kind == INSN_MOVE;

	if (instruction->flow == FLOW_INDIRECT_JUMP || instruction->flow == FLOW_INDIRECT_CALL) {
		ret->source = direct_register(decoded);
	} else if ((is_move && decoded->opcode == OPCODE_STORE) ||
		   (instruction->kind == INSN_ADD && decoded->opcode == OPCODE_ADD)) {
		ret->source = reg;
		ret->destination = direct_register(decoded);
	} else if (instruction->kind == INSN_LOAD_ADDRESS || instruction->kind == INSN_WIDEN ||
		   (is_move && decoded->opcode == OPCODE_LOAD)) {
		ret->source = direct_register(decoded);
		ret->destination = reg;
	} else if (is_move && decoded->opcode == OPCODE_SET) {
		ret->destination = direct_register(decoded);
	}
}

static void
read_memory(const ZydisDecodedInstruction *decoded, struct operands *ret)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;
	const bool has_sib = decoded->attributes & ZYDIS_ATTRIB_HAS_SIB;
	const bool has_index = has_sib && (raw->sib.index != 4 || raw->rex.X);
	const uint8_t base = has_sib ? raw->sib.base : raw->modrm.rm;

	if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) || raw->modrm.mod == 3 ||
	    decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    (raw->modrm.mod == 0 && base == 5))
		return;
	*(has_index ? &ret->array : &ret->base) = (int8_t)(base | raw->rex.B << 3);
	ret->displacement = (int32_t)raw->disp.value;
}

static int32_t
stack_growth_of(const ZydisDecodedInstruction *decoded, const struct operands *operands)
{
	const bool adjusts = decoded->raw.imm[0].size && direct_register(decoded) == STACK_POINTER;
	const int64_t constant = decoded->raw.imm[0].value.s;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return sizeof(uint64_t);
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return -(int32_t)sizeof(uint64_t);
	case ZYDIS_MNEMONIC_ADD:
		if (adjusts)
			return (int32_t)-constant;
		return operands->destination == STACK_POINTER ? STACK_GROWTH_UNKNOWN : 0;
	case ZYDIS_MNEMONIC_SUB:
		if (adjusts)
			return (int32_t)constant;
		/* fall through */
	case ZYDIS_MNEMONIC_AND:
		return direct_register(decoded) == STACK_POINTER ? STACK_GROWTH_UNKNOWN : 0;
	case ZYDIS_MNEMONIC_LEAVE:
		return STACK_GROWTH_UNKNOWN;
	default:
		if (operands->destination != STACK_POINTER)
			return 0;
		return decoded->mnemonic == ZYDIS_MNEMONIC_LEA && operands->base == STACK_POINTER
			       ? (int32_t) - (int64_t)operands->displacement
			       : STACK_GROWTH_UNKNOWN;
	}
}

bool
insn_decode_operands(struct bytes code, uint64_t address, struct instruction *ret,
		     struct operands *ret_operands)
{
	ZydisDecodedInstruction decoded;

	if (!decode(code, &decoded))
		return false;
	classify(&decoded, address, ret);
	*ret_operands = (struct operands){.source = NO_REGISTER,
					  .destination = NO_REGISTER,
					  .base = NO_REGISTER,
					  .array = NO_REGISTER};
	if (ret->kind != INSN_NOP) {
		read_fields(&decoded, ret, ret_operands);
		read_registers(&decoded, ret, ret_operands);
		read_memory(&decoded, ret_operands);
		ret_operands->stack_growth = stack_growth_of(&decoded, ret_operands);
	}
	return true;
}
