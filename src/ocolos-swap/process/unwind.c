#include "ocolos-swap/process/unwind.h"

#include <sys/uio.h>

#include <dwarf.h>

/* DWARF's numbers for the x86-64 registers, and one of our own for the canonical frame address. */
enum { REGISTER_AX, REGISTER_DX, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_CFA, REGISTER_COUNT };

enum { MAX_FRAMES = 16384, MAX_GUESSED_BYTES = 256 * 1024 };

/* The value base + offset, or the word at that address. */
struct recipe {
	enum { RECIPE_UNCHANGED, RECIPE_UNKNOWN, RECIPE_VALUE, RECIPE_LOAD } kind;
	unsigned base;
	uint64_t offset;
};

struct rule {
	uint64_t address;
	bool found;
	bool is_signal_frame;
	struct recipe recipes[REGISTER_COUNT];
};

struct registers {
	uint64_t values[REGISTER_COUNT];
	uint32_t known; /* a bit for each */
};

struct reader {
	pid_t tid;
	uint64_t page;
	uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
};

/* Covers what compilers and the C library emit, except for the PLT's arithmetic. */
static struct recipe
recipe_of(const Dwarf_Op *operations, size_t count, bool yields_address)
{
	struct recipe recipe = {.kind = RECIPE_UNKNOWN};

	for (const Dwarf_Op *op = operations; op < operations + count; op++) {
		if (op->atom == DW_OP_call_frame_cfa) {
			recipe = (struct recipe){RECIPE_VALUE, REGISTER_CFA, 0};
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg16) {
			recipe = (struct recipe){RECIPE_VALUE, op->atom - DW_OP_breg0, op->number};
		} else if ((op->atom == DW_OP_bregx || op->atom == DW_OP_regx) &&
			   op->number <= REGISTER_PC) {
			recipe = (struct recipe){RECIPE_VALUE, (unsigned)op->number, op->number2};
			yields_address &= op->atom == DW_OP_bregx;
		} else if (op->atom == DW_OP_plus_uconst && recipe.kind == RECIPE_VALUE) {
			recipe.offset += op->number;
		} else if (op->atom == DW_OP_deref && recipe.kind == RECIPE_VALUE) {
			recipe.kind = RECIPE_LOAD;
		} else if (op->atom == DW_OP_stack_value) {
			yields_address = false;
		} else {
			return (struct recipe){.kind = RECIPE_UNKNOWN};
		}
	}
	if (yields_address)
		recipe.kind = recipe.kind == RECIPE_VALUE ? RECIPE_LOAD : RECIPE_UNKNOWN;
	return recipe;
}

static bool
read_rule(Dwarf_CFI *cfi, struct rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op storage[3], *operations;
	size_t count;

	if (dwarf_cfi_addrframe(cfi, rule->address, &frame) != 0 ||
	    dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame) != REGISTER_PC ||
	    dwarf_frame_cfa(frame, &operations, &count) != 0)
		return false;
	rule->recipes[REGISTER_CFA] = recipe_of(operations, count, false);
	for (int i = 0; i <= REGISTER_PC; i++) {
		memset(storage, 0, sizeof(storage));
		if (dwarf_frame_register(frame, i, storage, &operations, &count) != 0)
			return false;
		if (count)
			rule->recipes[i] = recipe_of(operations, count, true);
	}
	return true;
}

static const struct rule *
rule_at(struct object *object, uint64_t place)
{
	if (!object || !object->cfi)
		return NULL;
	const uint64_t address = place - object->bias;
	struct rule *rule = table_find(&object->rules, &address);
	if (!rule) {
		rule = table_add(&object->rules, struct rule, &address);
		rule->found = read_rule(object->cfi, rule);
	}
	return rule->found ? rule : NULL;
}

/* Only a function that can return into a landing pad saves the two registers that it passes. */
static bool
saves_exception_registers(const struct rule *rule)
{
	return rule && !rule->is_signal_frame && rule->recipes[REGISTER_AX].kind == RECIPE_LOAD &&
	       rule->recipes[REGISTER_DX].kind == RECIPE_LOAD;
}

/* This needs no names, so it finds an unwinder inside a stripped program too. */
static bool
is_in_unwinder(const struct frame *frame)
{
	enum { EPILOGUE_BYTES = 32 };

	return (frame->object && frame->object->role == OBJECT_UNWINDER) ||
	       saves_exception_registers(rule_at(frame->object, frame_place(frame))) ||
	       (!frame->slot &&
		saves_exception_registers(rule_at(frame->object, frame->pc - EPILOGUE_BYTES)));
}

/* Unlike /proc/PID/mem, this way of reading stops at a guard page. */
static bool
read_word(struct reader *reader, uint64_t address, uint64_t *ret)
{
	const uint64_t page = address & ~(uint64_t)(PAGE_BYTES - 1);
	const struct iovec local = {reader->words, PAGE_BYTES}, remote = {(void *)page, PAGE_BYTES};

	if (!page || address % sizeof(*ret))
		return false;
	if (page != reader->page &&
	    process_vm_readv(reader->tid, &local, 1, &remote, 1, 0) != PAGE_BYTES)
		return false;
	reader->page = page;
	*ret = reader->words[(address - page) / sizeof(*ret)];
	return true;
}

/* Sets register `number` of `to`.  Returns the address that it was loaded from, or 0. */
static uint64_t
follow(struct reader *reader, const struct recipe *recipe, const struct registers *from,
       struct registers *to, unsigned number)
{
	if (recipe->kind == RECIPE_UNCHANGED)
		return 0;
	const uint64_t sum = from->values[recipe->base] + recipe->offset;
	bool known = recipe->kind != RECIPE_UNKNOWN && (from->known >> recipe->base & 1);

	to->values[number] = sum;
	if (known && recipe->kind == RECIPE_LOAD)
		known = read_word(reader, sum, &to->values[number]);
	to->known = known ? to->known | 1U << number : to->known & ~(1U << number);
	return known && recipe->kind == RECIPE_LOAD ? sum : 0;
}

/* Turns the registers into the caller's.  `ret_slot` is where the return address lay, or 0. */
static bool
step(struct reader *reader, const struct rule *rule, struct registers *registers,
     uint64_t *ret_slot)
{
	const uint32_t needed = 1U << REGISTER_CFA | 1U << REGISTER_PC;

	follow(reader, &rule->recipes[REGISTER_CFA], registers, registers, REGISTER_CFA);
	const struct registers callee = *registers;
	registers->values[REGISTER_SP] = callee.values[REGISTER_CFA];
	for (unsigned i = 0; i <= REGISTER_PC; i++)
		*ret_slot = follow(reader, &rule->recipes[i], &callee, registers, i);
	if ((registers->known & needed) != needed || !*ret_slot)
		return false;
	/* Only a signal handler can have a stack of its own. */
	return rule->is_signal_frame || registers->values[REGISTER_SP] > callee.values[REGISTER_SP];
}

static void
walk(struct stack *stack, const struct process *process, pid_t tid, struct registers *registers)
{
	struct reader reader = {.tid = tid};
	uint64_t slot = 0;

	stack->frames.count = 0;
	stack->complete = stack->unwinding = false;
	while (stack->frames.count < MAX_FRAMES) {
		const uint64_t pc = registers->values[REGISTER_PC];

		vec_push(&stack->frames, (struct frame){pc, slot, object_containing(process, pc)});
		stack->last_sp = registers->values[REGISTER_SP];

		const struct frame *const frame = &vec_last(&stack->frames);
		stack->unwinding |= is_in_unwinder(frame);

		const struct rule *const rule = rule_at(frame->object, frame_place(frame));
		if (!rule)
			return;
		/* A thread's first function declares that it has no return address. */
		stack->complete = rule->recipes[REGISTER_PC].kind == RECIPE_UNCHANGED;
		if (stack->complete || !step(&reader, rule, registers, &slot))
			return;
		if (rule->is_signal_frame)
			slot = 0;
	}
}

void
stack_walk(struct stack *stack, const struct process *process, pid_t tid,
	   const struct user_regs_struct *regs)
{
	struct registers registers = {
		.values = {regs->rax, regs->rdx, regs->rcx, regs->rbx, regs->rsi, regs->rdi,
			   regs->rbp, regs->rsp, regs->r8, regs->r9, regs->r10, regs->r11,
			   regs->r12, regs->r13, regs->r14, regs->r15, regs->rip},
		.known = (1U << REGISTER_CFA) - 1,
	};

	walk(stack, process, tid, &registers);
}

void
stack_walk_from(struct stack *stack, const struct process *process, pid_t tid, uint64_t pc,
		uint64_t sp)
{
	struct registers registers = {
		.values = {[REGISTER_SP] = sp, [REGISTER_PC] = pc},
		.known = 1U << REGISTER_SP | 1U << REGISTER_PC,
	};

	walk(stack, process, tid, &registers);
}

void
stack_deinit(struct stack *stack)
{
	vec_deinit(&stack->frames);
}

void
stack_guess_rest(struct stack *stack, const struct process *process, pid_t tid)
{
	const uint64_t start = stack->last_sp & ~(sizeof(uint64_t) - 1);
	struct reader reader = {.tid = tid};
	uint64_t word;

	for (uint64_t offset = 0;
	     offset < MAX_GUESSED_BYTES && read_word(&reader, start + offset, &word);
	     offset += sizeof(word)) {
		struct object *const object = word ? object_containing(process, word) : NULL;

		if (object && object->image)
			vec_push(&stack->frames, (struct frame){word, 0, object});
	}
}
