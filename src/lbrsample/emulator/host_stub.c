#include "lbrsample/emulator/host_stub.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

enum { ARENA_BYTES = 32 << 20, LONGEST_STUB = 512, STUB_ALIGNMENT = 16 };
enum { CALLEE_SAVED = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15 };
enum { OPCODE_PUSH = 0x50, OPCODE_POP = 0x58, OPCODE_STORE = 0x89, OPCODE_LOAD = 0x8b };
enum { REX = 0x40, REX_W = 0x48, MOD_DISP8 = 0x40, MOD_DISP32 = 0x80, MOD_REGISTER = 0xc0 };

struct known_stub {
	struct text_key form;
	stub_function *function;
};

/* A stub in the making. */
struct draft {
	ZydisEncoderRequest request;
	struct register_use use;
	unsigned vector_bytes;
	/* Host registers that the instruction does not name, and what they hold. */
	uint8_t cpu, operand, stack_pointer;
	uint32_t clobbered;
	uint8_t *next;
	bool failed;
};

bool
stubs_init(struct stubs *stubs)
{
	AUTO(close_fd) int fd = memfd_create("lbrsample", MFD_CLOEXEC);

	*stubs = (struct stubs){.vector_bytes = cpu_vector_bytes()};
	if (fd < 0 || ftruncate(fd, ARENA_BYTES) != 0)
		return fail_errno("cannot make room for the emulator's code");

	void *const writable = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *const executable = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	stubs->writable = writable == MAP_FAILED ? NULL : writable;
	stubs->executable = executable == MAP_FAILED ? NULL : executable;
	return (stubs->writable && stubs->executable) ||
	       fail_errno("cannot map the emulator's code");
}

void
stubs_deinit(struct stubs *stubs)
{
	stubs_clear(stubs);
	if (stubs->writable)
		munmap(stubs->writable, ARENA_BYTES);
	if (stubs->executable)
		munmap(stubs->executable, ARENA_BYTES);
}

void
stubs_clear(struct stubs *stubs)
{
	table_deinit(&stubs->by_form);
	stubs->used = 0;
}

bool
stubs_are_crowded(const struct stubs *stubs)
{
	return stubs->used > ARENA_BYTES / 2;
}

bool
stubs_contain(const struct stubs *stubs, uint64_t address)
{
	return address - (uintptr_t)stubs->executable < stubs->used;
}

static void
emit(struct draft *draft, const void *bytes, size_t size)
{
	draft->next = mempcpy(draft->next, bytes, size);
}

#define EMIT(draft, ...) emit(draft, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void
emit_request(struct draft *draft, const ZydisEncoderRequest *request)
{
	ZyanUSize length = ZYDIS_MAX_INSTRUCTION_LENGTH;

	if (ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, draft->next, &length)))
		draft->next += length;
	else
		draft->failed = true;
}

/* The moves of general registers are most of every stub, and Zydis is too slow for them. */
static void
emit_move(struct draft *draft, int rex, uint8_t opcode, int mod, int reg, int rm)
{
	EMIT(draft, (uint8_t)(rex | (reg >> 3) << 2 | rm >> 3), opcode,
	     (uint8_t)(mod | (reg & 7) << 3 | (rm & 7)));
}

static void
emit_stack(struct draft *draft, int opcode, int reg)
{
	if (draft->clobbered & CALLEE_SAVED & 1U << reg)
		EMIT(draft, (uint8_t)(REX | reg >> 3), (uint8_t)(opcode | (reg & 7)));
}

static void
emit_general(struct draft *draft, uint8_t opcode, int reg)
{
	emit_move(draft, REX_W, opcode, MOD_DISP8, reg == RSP ? draft->stack_pointer : reg,
		  draft->cpu);
	EMIT(draft, (uint8_t)(offsetof(struct cpu, registers) + (size_t)reg * sizeof(uint64_t)));
}

static void
emit_flags(struct draft *draft, uint8_t opcode)
{
	const uint32_t offset = offsetof(struct cpu, flags);

	if (opcode == OPCODE_STORE)
		EMIT(draft, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto %al */
	emit_move(draft, REX, opcode, MOD_DISP32, RAX, draft->cpu);
	emit(draft, &offset, sizeof(offset));
	if (opcode == OPCODE_LOAD)
		EMIT(draft, 0x04, 0x7f, 0x9e); /* add $127, %al, which overflows from 1; sahf */
}

static ZydisEncoderOperand
register_operand(ZydisRegister name)
{
	return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = name};
}

/* Moves a vector or mask register from or to its place in struct cpu. */
static void
emit_special(struct draft *draft, uint8_t opcode, ZydisMnemonic mnemonic, ZydisRegister name,
	     size_t offset)
{
	const ZyanU16 size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8;
	const ZydisEncoderOperand place = {
		.type = ZYDIS_OPERAND_TYPE_MEMORY,
		.mem = {.base = ZYDIS_REGISTER_RAX + draft->cpu,
			.displacement = (ZyanI64)offset,
			.size = size},
	};
	ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
				       .mnemonic = mnemonic};

	request.operands[request.operand_count++] =
		opcode == OPCODE_LOAD ? register_operand(name) : place;
	if (size == ZMM_BYTES)
		request.operands[request.operand_count++] = register_operand(ZYDIS_REGISTER_K0);
	request.operands[request.operand_count++] =
		opcode == OPCODE_LOAD ? place : register_operand(name);
	emit_request(draft, &request);
}

static void
emit_vector(struct draft *draft, uint8_t opcode, int number)
{
	const unsigned width = draft->vector_bytes;
	const ZydisRegister first = width == ZMM_BYTES   ? ZYDIS_REGISTER_ZMM0
				    : width == YMM_BYTES ? ZYDIS_REGISTER_YMM0
							 : ZYDIS_REGISTER_XMM0;

	emit_special(draft, opcode,
		     width == XMM_BYTES ? ZYDIS_MNEMONIC_MOVAPS : ZYDIS_MNEMONIC_VMOVAPS,
		     first + (ZydisRegister)number,
		     offsetof(struct cpu, vectors) + (size_t)number * ZMM_BYTES);
}

/* All are loaded and all stored, so partial and conditional writes need no thought. */
static void
emit_registers(struct draft *draft, uint8_t opcode)
{
	for (uint32_t left = draft->use.general; left; left &= left - 1)
		emit_general(draft, opcode, __builtin_ctz(left));
	for (uint32_t left = draft->use.vectors; left; left &= left - 1)
		emit_vector(draft, opcode, __builtin_ctz(left));
	for (uint32_t left = draft->use.masks; left; left &= left - 1) {
		const unsigned number = (unsigned)__builtin_ctz(left);
		emit_special(draft, opcode, ZYDIS_MNEMONIC_KMOVQ, ZYDIS_REGISTER_K0 + number,
			     offsetof(struct cpu, masks) + number * sizeof(uint64_t));
	}
}

static void
emit_stub(struct draft *draft)
{
	for (int reg = RAX; reg <= R15; reg++)
		emit_stack(draft, OPCODE_PUSH, reg);
	emit_move(draft, REX_W, OPCODE_LOAD, MOD_REGISTER, draft->cpu, RDI);
	if (draft->operand != RSI)
		emit_move(draft, REX_W, OPCODE_LOAD, MOD_REGISTER, draft->operand, RSI);
	if (draft->use.flags)
		emit_flags(draft, OPCODE_LOAD);
	emit_registers(draft, OPCODE_LOAD);

	emit_request(draft, &draft->request);

	emit_registers(draft, OPCODE_STORE);
	if (draft->use.flags)
		emit_flags(draft, OPCODE_STORE);
	if (draft->vector_bytes > XMM_BYTES && draft->use.vectors)
		EMIT(draft, 0xc5, 0xf8, 0x77); /* vzeroupper, or our own SSE code would crawl */
	for (int reg = R15; reg >= RAX; reg--)
		emit_stack(draft, OPCODE_POP, reg);
	EMIT(draft, 0xc3); /* ret */
}

/* No instruction names so many registers that a list of five runs out. */
static uint8_t
take_register(struct draft *draft, const uint8_t choices[static 5])
{
	size_t i = 0;

	while (i < 4 && draft->clobbered & 1U << choices[i])
		i++;
	draft->clobbered |= 1U << choices[i];
	return choices[i];
}

/* Chooses the host registers, and makes the instruction use them for memory and for %rsp. */
static void
rewrite_operands(struct draft *draft)
{
	/* The operand's register must need no REX prefix, which would rule out %ah and its kin. */
	static const uint8_t low[] = {RSI, RDI, RDX, RCX, RBX}, high[] = {R11, R10, R9, R8, R15};

	draft->clobbered = draft->use.general;
	draft->cpu = take_register(draft, high);
	draft->operand = take_register(draft, low);
	draft->stack_pointer = take_register(draft, high);
	for (size_t i = 0; i < draft->request.operand_count; i++) {
		ZydisEncoderOperand *const operand = &draft->request.operands[i];
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			operand->mem.base = ZYDIS_REGISTER_RAX + draft->operand;
		else if (operand->reg.value == ZYDIS_REGISTER_RSP)
			operand->reg.value = ZYDIS_REGISTER_RAX + draft->stack_pointer;
		else if (operand->reg.value == ZYDIS_REGISTER_ESP)
			operand->reg.value = ZYDIS_REGISTER_EAX + draft->stack_pointer;
	}
}

static stub_function *
make_stub(struct stubs *stubs, struct draft *draft)
{
	const size_t start = stubs->used;

	if (start + LONGEST_STUB > ARENA_BYTES)
		return NULL;
	draft->next = stubs->writable + start;
	rewrite_operands(draft);
	emit_stub(draft);
	if (draft->failed)
		return NULL;
	stubs->used = ((size_t)(draft->next - stubs->writable) + STUB_ALIGNMENT - 1) /
		      STUB_ALIGNMENT * STUB_ALIGNMENT;
	return (stub_function *)(stubs->executable + start);
}

/* Prefixes go too: the caller adds a segment's base, and a private copy needs no lock. */
static void
forget_address(ZydisEncoderRequest *request)
{
	request->prefixes = 0;
	request->address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
	for (size_t i = 0; i < request->operand_count; i++) {
		ZydisEncoderOperand *const operand = &request->operands[i];
		operand->mem.base = operand->mem.index = ZYDIS_REGISTER_NONE;
		operand->mem.scale = 0;
		operand->mem.displacement = 0;
	}
}

stub_function *
stubs_get(struct stubs *stubs, const struct decoded *decoded)
{
	const ZydisDecodedInstruction *const instruction = &decoded->instruction;
	/* SSE leaves the rest of a wider register alone, where AVX clears it. */
	const bool is_sse = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
	struct draft draft = {.vector_bytes = is_sse ? XMM_BYTES : stubs->vector_bytes};

	if (!instruction_is_pure(decoded, &draft.use) ||
	    !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
		    instruction, decoded->operands, instruction->operand_count_visible,
		    &draft.request)))
		return NULL;
	forget_address(&draft.request);

	const struct text_key form =
		text_key_of((const char *)&draft.request, sizeof(draft.request));
	struct known_stub *const known = table_get(&stubs->by_form, struct known_stub, &form);
	if (!known->function)
		known->function = make_stub(stubs, &draft);
	return known->function;
}
