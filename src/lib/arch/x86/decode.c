#include "lib/arch/insn.h"

#include <Zydis/Zydis.h>

enum { OPCODE_LOOPNE = 0xe0, OPCODE_JRCXZ = 0xe3, CONDITION_CODES = 16 };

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

bool
x86_decode(struct bytes code, uint64_t address, struct instruction *ret)
{
	ZydisDecodedInstruction decoded;

	if (!decode(code, &decoded))
		return false;
	*ret = (struct instruction){
		.address = address,
		.mnemonic = (uint16_t)decoded.mnemonic,
		.length = decoded.length,
		.flow = (uint8_t)flow_of(&decoded),
		.is_nop = decoded.mnemonic == ZYDIS_MNEMONIC_NOP,
	};
	if (ret->flow != FLOW_NEXT && decoded.raw.imm[0].is_relative)
		ret->target = instruction_end(ret) + decoded.raw.imm[0].value.u;
	if (ret->flow == FLOW_CONDITIONAL)
		ret->condition = condition_of(decoded.opcode);

	if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && is_rip_relative(&decoded)) {
		ret->table = instruction_end(ret) + (uint64_t)decoded.raw.disp.value;
		ret->table_entry_size = 4;
	} else if ((ret->flow == FLOW_INDIRECT_JUMP || decoded.mnemonic == ZYDIS_MNEMONIC_MOV) &&
		   indexes_pointers(&decoded)) {
		ret->table = (uint64_t)decoded.raw.disp.value;
		ret->table_entry_size = 8;
	}
	return true;
}

bool
x86_starts_with_endbr(struct bytes code)
{
	return code.size >= X86_ENDBR_LENGTH &&
	       memcmp(code.data, "\xf3\x0f\x1e\xfa", X86_ENDBR_LENGTH) == 0;
}

size_t
x86_plt_stub_size(struct bytes section)
{
	struct instruction jump, padding;
	struct cursor cursor = cursor_over(section);

	/* A short stub is a jump and a nop. */
	if (!x86_decode(section, 0, &jump) || jump.flow != FLOW_INDIRECT_JUMP)
		return 16;
	cursor_seek(&cursor, jump.length);
	return x86_decode(cursor_bytes(&cursor, cursor_left(&cursor)), jump.length, &padding) &&
			       padding.is_nop && instruction_end(&padding) == 8
		       ? 8
		       : 16;
}

bool
x86_plt_slot(struct bytes stub, uint64_t address, uint64_t *ret)
{
	const size_t skip = x86_starts_with_endbr(stub) ? X86_ENDBR_LENGTH : 0;
	ZydisDecodedInstruction decoded;

	if (!decode((struct bytes){stub.data + skip, stub.size - skip}, &decoded) ||
	    flow_of(&decoded) != FLOW_INDIRECT_JUMP || !is_rip_relative(&decoded))
		return false;
	*ret = address + skip + decoded.length + (uint64_t)decoded.raw.disp.value;
	return true;
}
