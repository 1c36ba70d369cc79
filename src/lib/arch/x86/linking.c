/* PLT stubs and relocation types. */
#include <elf.h>

#include "lib/arch/arch.h"

enum { SHORT_STUB = 8, LONG_STUB = 16 };
enum { GOTPCRELX = 41, REX_GOTPCRELX = 42 }; /* older <elf.h> lacks their names */

static struct bytes
bytes_after(struct bytes bytes, size_t offset)
{
	return (struct bytes){bytes.data + offset, bytes.size - offset};
}

size_t
plt_stub_size(struct bytes section)
{
	struct instruction jump, padding;

	/* A short stub is a jump and a nop. */
	return insn_decode(section, 0, &jump) && jump.flow == FLOW_INDIRECT_JUMP &&
			       insn_decode(bytes_after(section, jump.length), jump.length,
					   &padding) &&
			       padding.kind == INSN_NOP && instruction_end(&padding) == SHORT_STUB
		       ? SHORT_STUB
		       : LONG_STUB;
}

bool
branch_slot(struct bytes code, uint64_t address, enum flow flow, uint64_t *ret)
{
	struct instruction branch;
	struct operands operands;

	if (!insn_decode_operands(code, address, &branch, &operands) || branch.flow != flow ||
	    !operands.fields.count || operands.fields.items[0].kind != FIELD_RELATIVE)
		return false;
	*ret = operands.fields.items[0].value;
	return true;
}

bool
plt_stub_slot(struct bytes stub, uint64_t address, uint64_t *ret)
{
	const size_t skip = entry_marker_length(stub);

	return branch_slot(bytes_after(stub, skip), address + skip, FLOW_INDIRECT_JUMP, ret);
}

enum reloc_kind
reloc_kind_of(uint32_t type)
{
	switch (type) {
	case R_X86_64_64:
		return RELOC_WORD;
	case R_X86_64_32:
	case R_X86_64_32S:
	case R_X86_64_GOTOFF64:
		return RELOC_NARROW;
	case R_X86_64_PC32:
	case R_X86_64_PLT32:
	case R_X86_64_PC64:
		return RELOC_PC_RELATIVE;
	case R_X86_64_GOT32:
	case R_X86_64_GOT64:
	case R_X86_64_GOTPCREL:
	case R_X86_64_GOTPCREL64:
	case GOTPCRELX:
	case REX_GOTPCRELX:
		return RELOC_VIA_GOT;
	case R_X86_64_GLOB_DAT:
	case R_X86_64_JUMP_SLOT:
		return RELOC_GOT_SLOT;
	case R_X86_64_RELATIVE:
		return RELOC_BIASED;
	default:
		return RELOC_OTHER;
	}
}
