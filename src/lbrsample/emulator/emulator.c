#include "lbrsample/emulator/emulator.h"

#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "lbrsample/emulator/string_ops.h"
#include "lib/base/clock.h"

enum { BLOCKS_PER_CLOCK_READING = 32 };

static const struct stubs *guarded_stubs;
static sigjmp_buf stub_fault;

/* A fault anywhere but in a stub is our own, and recurs with the default action. */
static void
on_fault(int number, siginfo_t *info, void *context)
{
	const uint64_t ip = (uint64_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	if (info->si_code > 0 && guarded_stubs && stubs_contain(guarded_stubs, ip))
		siglongjmp(stub_fault, 1);
	signal(number, SIG_DFL);
	raise(number);
}

struct emulator *
emulator_create(void)
{
	const struct sigaction action = {.sa_sigaction = on_fault,
					 .sa_flags = SA_SIGINFO | SA_NODEFER};
	struct emulator *const emulator =
		xaligned_alloc(alignof(struct emulator), sizeof(*emulator));

	memset(emulator->spares, 0, sizeof(emulator->spares));
	memory_init(&emulator->memory);
	if (!block_cache_init(&emulator->cache)) {
		emulator_destroy(emulator);
		return NULL;
	}
	guarded_stubs = &emulator->cache.stubs;
	sigaction(SIGFPE, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	return emulator;
}

void
emulator_destroy(struct emulator *emulator)
{
	if (!emulator)
		return;
	guarded_stubs = NULL;
	block_cache_deinit(&emulator->cache);
	for (size_t i = 0; i < SPARE_CACHES; i++)
		block_cache_deinit(&emulator->spares[i]);
	memory_deinit(&emulator->memory);
	free(emulator);
}

bool
emulator_select_program(struct emulator *emulator, uint64_t program)
{
	struct block_cache *const spares = emulator->spares;
	size_t i = 0;

	emulator->cache.program = emulator->cache.program ?: program;
	if (emulator->cache.program == program)
		return true;
	while (i < SPARE_CACHES - 1 && spares[i].program != program)
		i++;

	struct block_cache chosen = spares[i];
	memmove(spares + 1, spares, i * sizeof(*spares));
	spares[0] = emulator->cache;
	if (chosen.program == program) {
		emulator->cache = chosen;
		return true;
	}
	block_cache_deinit(&chosen);

	const bool made = block_cache_init(&emulator->cache);
	emulator->cache.program = program;
	return made;
}

void
emulator_reset(struct emulator *emulator, pid_t tid)
{
	memory_reset(&emulator->memory, tid);
	block_cache_begin(&emulator->cache);
}

static inline uint64_t
sum_of(const struct cpu *cpu, const struct operation *operation)
{
	const uint64_t sum = operation->displacement + cpu->registers[operation->base] +
			     cpu->registers[operation->index] * operation->scale;

	return cpu->registers[operation->segment] +
	       (operation->short_address ? (uint32_t)sum : sum);
}

/* Up to 8 bytes.  Away from the end of a page a whole word is moved, which is quicker. */
static inline bool
load(struct memory *memory, uint64_t address, size_t size, uint64_t *ret)
{
	const uint8_t *const copy = memory_at(memory, address);
	uint64_t word = 0;

	if (copy && bytes_to_page_end(address) >= sizeof(word))
		memcpy(&word, copy, sizeof(word));
	else if (!memory_load(memory, address, &word, size))
		return false;
	*ret = word & UINT64_MAX >> (64 - 8 * size);
	return true;
}

static inline bool
store(struct memory *memory, uint64_t address, size_t size, uint64_t value)
{
	uint8_t *const copy = memory_at(memory, address);

	if (!copy || bytes_to_page_end(address) < size)
		return memory_store(memory, address, &value, size);
	if (size == sizeof(uint64_t))
		memcpy(copy, &value, sizeof(uint64_t));
	else
		memcpy(copy, &value, sizeof(uint32_t));
	return true;
}

static inline bool
value_of(struct emulator *emulator, const struct operation *operation, uint64_t *ret)
{
	*ret = sum_of(&emulator->cpu, operation);
	return !operation->size || load(&emulator->memory, *ret, operation->size, ret);
}

static inline bool
push(struct emulator *emulator, uint64_t value)
{
	emulator->cpu.registers[RSP] -= sizeof(value);
	return store(&emulator->memory, emulator->cpu.registers[RSP], sizeof(value), value);
}

static inline bool
pop(struct emulator *emulator, uint64_t *ret)
{
	const uint64_t top = emulator->cpu.registers[RSP];

	emulator->cpu.registers[RSP] += sizeof(*ret);
	return load(&emulator->memory, top, sizeof(*ret), ret);
}

static inline bool
compute_at(struct emulator *emulator, const struct operation *operation, uint64_t address)
{
	uint8_t *const copy = memory_at(&emulator->memory, address);
	alignas(LARGEST_OPERAND) uint8_t joined[LARGEST_OPERAND];

	if (copy && bytes_to_page_end(address) >= operation->size) {
		operation->stub(&emulator->cpu, copy);
		return true;
	}
	if (!memory_load(&emulator->memory, address, joined, operation->size))
		return false;
	operation->stub(&emulator->cpu, joined);
	return memory_store(&emulator->memory, address, joined, operation->size);
}

/* The stub must stay inside its operand, so whole words of the bit number go to the address. */
static bool
compute_bit(struct emulator *emulator, const struct operation *operation)
{
	uint64_t *const reg = &emulator->cpu.registers[operation->reg];
	const uint64_t saved = *reg, number = sign_extend(saved, operation->size);
	const uint64_t within = number % (8U * operation->size);
	const uint64_t address =
		sum_of(&emulator->cpu, operation) + (uint64_t)((int64_t)(number - within) / 8);

	*reg = within;
	const bool done = compute_at(emulator, operation, address);
	*reg = saved;
	return done;
}

static void
clear_vectors(struct cpu *cpu, size_t from)
{
	for (size_t i = 0; i < LOW_VECTOR_COUNT; i++) {
		memset(cpu->vectors[i] + XMM_BYTES, 0, ZMM_BYTES - XMM_BYTES);
		if (!from)
			memset(cpu->vectors[i], 0, XMM_BYTES);
	}
}

/* Runs an operation that does not end a block.  False means a fault, or no memory to be had. */
static inline bool
run_operation(struct emulator *emulator, const struct operation *operation)
{
	struct cpu *const cpu = &emulator->cpu;
	uint64_t value;

	switch (operation->kind) {
	case OP_SET_32:
	case OP_SET_64:
		if (!value_of(emulator, operation, &value))
			return false;
		cpu->registers[operation->reg] =
			operation->kind == OP_SET_32 ? (uint32_t)value : value;
		return true;
	case OP_STORE:
		return store(&emulator->memory, sum_of(cpu, operation), operation->size,
			     cpu->registers[operation->reg]);
	case OP_PUSH:
		return value_of(emulator, operation, &value) && push(emulator, value);
	case OP_POP:
		return pop(emulator, &cpu->registers[operation->reg]);
	case OP_LEAVE:
		cpu->registers[RSP] = cpu->registers[RBP];
		return pop(emulator, &cpu->registers[RBP]);
	case OP_COMPUTE:
		operation->stub(cpu, NULL);
		return true;
	case OP_COMPUTE_MEMORY:
		return compute_at(emulator, operation, sum_of(cpu, operation));
	case OP_COMPUTE_BIT:
		return compute_bit(emulator, operation);
	case OP_CLEAR_VECTORS:
		clear_vectors(cpu, operation->size);
		return true;
	case OP_SET_DIRECTION:
		cpu->backwards = operation->displacement;
		return true;
	case OP_STRING:
		return run_string(cpu, &emulator->memory, operation);
	case OP_GATHER:
		return run_gather(cpu, &emulator->memory, operation);
	case OP_BEGIN_TRANSACTION:
		cpu->transactions++;
		return true;
	case OP_END_TRANSACTION:
		return cpu->transactions-- > 0;
	case OP_TEST_TRANSACTION:
		cpu->flags = cpu->transactions ? 0 : FLAG_ZERO;
		return true;
	default:
		return true;
	}
}

static inline bool
condition_holds(struct cpu *cpu, unsigned condition)
{
	if (condition == CONDITION_RCX_ZERO)
		return cpu->registers[RCX] == 0;
	if (condition == CONDITION_LOOP)
		return --cpu->registers[RCX] != 0;

	/* Each pair of conditions asks whether any of some flags is set; "less" takes a spare bit.
	 */
	enum { LESS = 1 << 1 };
	static const uint32_t any_of[] = {
		FLAG_OVERFLOW, FLAG_CARRY,  FLAG_ZERO, FLAG_CARRY | FLAG_ZERO,
		FLAG_SIGN,     FLAG_PARITY, LESS,      LESS | FLAG_ZERO,
	};
	const bool less = !(cpu->flags & FLAG_SIGN) != !(cpu->flags & FLAG_OVERFLOW);
	const bool any = (cpu->flags | (less ? LESS : 0)) & any_of[condition / 2];

	return any != (condition & 1);
}

static bool
end_burst(struct burst *burst, enum ending ending)
{
	burst->ending = ending;
	return false;
}

static bool
end_for_memory(const struct emulator *emulator, struct burst *burst)
{
	return end_burst(burst, emulator->memory.exhausted ? ENDED_PAGES : ENDED_FAULT);
}

/* Where a jump, call or return leads. */
static inline bool
transfer(struct emulator *emulator, const struct operation *operation, uint64_t *ret)
{
	if (operation->kind != OP_RETURN)
		return value_of(emulator, operation, ret) &&
		       (operation->kind != OP_CALL ||
			push(emulator, emulator->cpu.ip + operation->length));
	if (!pop(emulator, ret))
		return false;
	emulator->cpu.registers[RSP] += operation->displacement;
	return true;
}

/* Runs the operation that ends a block, and says whether the burst goes on. */
static inline bool
leave_block(struct emulator *emulator, const struct operation *operation, struct burst *burst)
{
	struct cpu *const cpu = &emulator->cpu;
	uint64_t target = operation->displacement;

	switch (operation->kind) {
	case OP_CONDITIONAL:
		if (condition_holds(cpu, operation->variant))
			break;
		cpu->ip += operation->length;
		return true;
	case OP_JUMP:
	case OP_CALL:
	case OP_RETURN:
		if (transfer(emulator, operation, &target))
			break;
		return end_for_memory(emulator, burst);
	case OP_CONTINUE:
		return true;
	case OP_SYSTEM_CALL:
		return end_burst(burst, ENDED_SYSTEM_CALL);
	case OP_PAUSE:
		return end_burst(burst, ENDED_SPIN);
	case OP_ABORT_TRANSACTION:
		if (!cpu->transactions) {
			cpu->ip += operation->length;
			return true;
		}
		burst->unsupported = "xabort";
		return end_burst(burst, ENDED_UNSUPPORTED);
	case OP_UNSUPPORTED:
		burst->unsupported = ZydisMnemonicGetString((ZydisMnemonic)operation->displacement);
		return end_burst(burst, ENDED_UNSUPPORTED);
	default:
		return end_burst(burst, ENDED_FAULT);
	}
	burst->branches[burst->depth - ++burst->count] = (struct branch){cpu->ip, target, '-'};
	cpu->ip = target;
	return burst->count < burst->depth || end_burst(burst, ENDED_FULL);
}

/* `link` comes from the block before, and is replaced with the one by which this block is left. */
static inline bool
run_block(struct emulator *emulator, struct burst *burst, uint32_t **link)
{
	const size_t count = burst->count;
	struct operation *operation = block_cache_enter_block(&emulator->cache, &emulator->memory,
							      emulator->cpu.ip, *link);

	if (!operation)
		return end_burst(burst, ENDED_FAULT);
	while (!operation_ends_block(++operation)) {
		if (!run_operation(emulator, operation))
			return end_for_memory(emulator, burst);
		emulator->cpu.ip += operation->length;
	}
	if (!leave_block(emulator, operation, burst))
		return false;
	*link = &operation->links[burst->count != count];
	return true;
}

/* Inlined beside sigsetjmp(), this could keep nothing in registers. */
static __attribute__((noinline)) void
run_blocks(struct emulator *emulator, struct burst *burst)
{
	uint32_t *link = NULL;

	do {
		for (int i = 0; i < BLOCKS_PER_CLOCK_READING; i++) {
			if (!run_block(emulator, burst, &link))
				return;
		}
	} while (clock_now() < burst->deadline);
	burst->ending = ENDED_TIME;
}

/* The target's x87 registers and MXCSR are in force here, so nothing may use floating point. */
void
emulator_resume(struct emulator *emulator, struct burst *burst)
{
	alignas(XMM_BYTES) struct user_fpregs_struct ours;

	cpu_exchange_floating(&ours, &emulator->cpu.floating);
	if (sigsetjmp(stub_fault, false) == 0)
		run_blocks(emulator, burst);
	else
		burst->ending = ENDED_FAULT;
	cpu_exchange_floating(&emulator->cpu.floating, &ours);
}

void
emulator_run(struct emulator *emulator, struct burst *burst)
{
	burst->count = 0;
	emulator_resume(emulator, burst);
}

/* The calls of `int $0x80` have other numbers. */
bool
emulator_next_call(struct emulator *emulator, const struct burst *burst, struct proc_sleep *ret)
{
	static const uint8_t syscall_code[] = {0x0f, 0x05};
	const uint64_t *const reg = emulator->cpu.registers;
	uint8_t code[sizeof(syscall_code)];

	*ret = (struct proc_sleep){
		.number = (long)reg[RAX],
		.arguments = {reg[RDI], reg[RSI], reg[RDX], reg[R10], reg[R8], reg[R9]},
		.sp = reg[RSP],
		.pc = emulator->cpu.ip + sizeof(code)};
	return burst->ending == ENDED_SYSTEM_CALL &&
	       memory_load(&emulator->memory, emulator->cpu.ip, code, sizeof(code)) &&
	       memcmp(code, syscall_code, sizeof(code)) == 0;
}
