#include <Zydis/Zydis.h>

#include "lib/arch/x86/operands.h"

enum {
	NO_REGISTER = -1,
	CALLEE_SAVED = 0xf028, /* rbx, rbp and r12 to r15, by register number */
	JUMP_OPCODE = 0xe9,
	JUMP_LENGTH = 5,
	LONGEST_DISPATCH = 16, /* instructions from a table's address to the jump */
};

static const ZydisDecoder *
decoder(void)
{
	static _Thread_local ZydisDecoder instance;
	static _Thread_local bool ready;

	if (!ready) {
		ZydisDecoderInit(&instance, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		ZydisDecoderEnableMode(&instance, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
		ready = true;
	}
	return &instance;
}

static enum role
role_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return ROLE_NOP;
	case ZYDIS_MNEMONIC_CALL:
		return ROLE_CALL;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_INT:
		return ROLE_SYSTEM_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return decoded->raw.imm[0].is_relative ? ROLE_LEAVE : ROLE_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return ROLE_LEAVE;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return ROLE_TRAP;
	case ZYDIS_MNEMONIC_XBEGIN:
		return ROLE_BEGIN_TRANSACTION;
	case ZYDIS_MNEMONIC_MOV:
		return ROLE_MOVE;
	case ZYDIS_MNEMONIC_LEA:
		return ROLE_LOAD_ADDRESS;
	default:
		return ROLE_OTHER;
	}
}

static void
add_field(struct operands *operands, enum field_kind kind, uint8_t offset, uint8_t bits,
	  uint64_t value)
{
	if (kind == FIELD_BRANCH || kind == FIELD_RELATIVE)
		value += operands->end;
	operands->fields[operands->field_count++] =
		(struct field){operands->address + offset, value, bits / 8, (uint8_t)kind};
}

static void
read_fields(const ZydisDecodedInstruction *decoded, struct operands *ret)
{
	const struct ZydisDecodedInstructionRawDisp_ *displacement = &decoded->raw.disp;
	const struct ZydisDecodedInstructionRawImm_ *immediate = &decoded->raw.imm[0];
	const bool from_rip = (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) &&
			      decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5;

	if (displacement->size >= 32)
		add_field(ret, from_rip ? FIELD_RELATIVE : FIELD_DISPLACEMENT, displacement->offset,
			  displacement->size, (uint64_t)displacement->value);
	if (immediate->is_relative || immediate->size >= 32)
		add_field(ret, immediate->is_relative ? FIELD_BRANCH : FIELD_IMMEDIATE,
			  immediate->offset, immediate->size, immediate->value.u);
}

static void
read_registers(const ZydisDecodedInstruction *decoded, struct operands *ret)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;
	const int8_t reg = (int8_t)(raw->modrm.reg | raw->rex.R << 3);
	const int8_t rm = (int8_t)(raw->modrm.mod == 3 ? raw->modrm.rm | raw->rex.B << 3 : -1);

	ret->indexes_words = (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) && raw->modrm.mod == 0 &&
			     raw->sib.base == 5 && raw->sib.scale == 3;
	if (ret->role == ROLE_INDIRECT_JUMP) {
		ret->source = rm;
	} else if (ret->role == ROLE_MOVE && decoded->opcode == 0x89) {
		ret->source = reg;
		ret->destination = rm;
	} else if (ret->role == ROLE_LOAD_ADDRESS ||
		   (ret->role == ROLE_MOVE && decoded->opcode == 0x8b)) {
		ret->source = rm;
		ret->destination = reg;
	}
}

bool
x86_next_operands(struct cursor *code, uint64_t base, struct operands *ret)
{
	ZydisDecodedInstruction decoded;

	if (!cursor_left(code) ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
		    decoder(), NULL, code->bytes.data + code->offset, cursor_left(code), &decoded)))
		return false;
	*ret = (struct operands){
		.address = base + code->offset,
		.end = base + code->offset + decoded.length,
		.role = role_of(&decoded),
		.source = NO_REGISTER,
		.destination = NO_REGISTER,
	};
	code->offset += decoded.length;
	if (ret->role != ROLE_NOP) {
		read_fields(&decoded, ret);
		read_registers(&decoded, ret);
	}
	return true;
}

bool
x86_dispatches(const struct operands *instruction, struct cursor rest)
{
	struct operands next;

	if (!instruction->indexes_words)
		return false;
	if (instruction->role == ROLE_INDIRECT_JUMP)
		return true;
	return instruction->role == ROLE_MOVE && instruction->destination != NO_REGISTER &&
	       x86_next_operands(&rest, 0, &next) && next.role == ROLE_INDIRECT_JUMP &&
	       next.source == instruction->destination;
}

bool
x86_consumes_address(const struct operands *instruction, struct cursor rest)
{
	const int8_t holder = instruction->destination;
	struct operands next;

	if (holder == NO_REGISTER || (CALLEE_SAVED >> holder & 1))
		return false;
	for (int i = 0; i < LONGEST_DISPATCH && x86_next_operands(&rest, 0, &next); i++) {
		if (next.role == ROLE_INDIRECT_JUMP)
			return true;
		if (next.role == ROLE_CALL || next.role == ROLE_LEAVE || next.source == holder)
			break;
	}
	return false;
}

bool
x86_equal_but_for_jumps(struct bytes code, struct bytes patched)
{
	size_t jump_end = 0;

	if (patched.size < code.size)
		return false;
	for (size_t i = 0; i < code.size; i++) {
		if (patched.data[i] == JUMP_OPCODE)
			jump_end = i + JUMP_LENGTH;
		if (code.data[i] != patched.data[i] && i >= jump_end)
			return false;
	}
	return true;
}
