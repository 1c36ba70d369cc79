#include "ocolos-swap/load/seccomp_eval.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

/* Older kernel headers lack SECCOMP_RET_ACTION_FULL and SECCOMP_RET_LOG. */
#define ACTION_MASK 0xffff0000U
#define ACTION_LOG 0x7ffc0000U

/* Branches on unknown values multiply the paths.  Past this, the answer is no. */
enum { MAX_STEPS = 1 << 20 };

struct value {
	uint32_t bits;
	bool known;
};

struct machine {
	struct value a, x, memory[BPF_MEMWORDS];
};

struct run {
	const struct sock_filter *filter;
	size_t length;
	const struct system_call *call;
	size_t steps;
};

static struct value
known(uint32_t bits)
{
	return (struct value){bits, true};
}

static struct value
load_field(const struct system_call *call, uint32_t offset)
{
	const size_t first = offsetof(struct seccomp_data, args);

	if (offset == offsetof(struct seccomp_data, nr))
		return known(call->number);
	if (offset == offsetof(struct seccomp_data, arch))
		return known(AUDIT_ARCH_X86_64);
	if (offset < first || offset >= sizeof(struct seccomp_data))
		return (struct value){0};

	const uint64_t argument = call->arguments[(offset - first) / 8];
	return (struct value){(uint32_t)(argument >> offset % 8 * 8), argument != ANY_ARGUMENT};
}

static struct value
load(const struct run *run, const struct machine *machine, const struct sock_filter *op)
{
	switch (BPF_MODE(op->code)) {
	case BPF_ABS:
		return load_field(run->call, op->k);
	case BPF_IMM:
		return known(op->k);
	case BPF_MEM:
		return machine->memory[op->k % BPF_MEMWORDS];
	default:
		return (struct value){0};
	}
}

/* Filters mask and shift.  Whatever else they compute counts as unknown. */
static struct value
compute(unsigned operation, struct value a, struct value b)
{
	const bool both = a.known && b.known;

	switch (operation) {
	case BPF_AND:
		return (struct value){a.bits & b.bits, both || (b.known && !b.bits)};
	case BPF_OR:
		return (struct value){a.bits | b.bits, both};
	case BPF_LSH:
		return (struct value){a.bits << b.bits % 32, both};
	case BPF_RSH:
		return (struct value){a.bits >> b.bits % 32, both};
	default:
		return (struct value){0};
	}
}

static bool
holds(unsigned condition, uint32_t a, uint32_t b)
{
	switch (condition) {
	case BPF_JEQ:
		return a == b;
	case BPF_JGT:
		return a > b;
	case BPF_JGE:
		return a >= b;
	default:
		return (a & b) != 0;
	}
}

static bool
is_permission(struct value verdict)
{
	const uint32_t action = verdict.bits & ACTION_MASK;

	return verdict.known && (action == SECCOMP_RET_ALLOW || action == ACTION_LOG);
}

static bool
allows_from(struct run *run, size_t pc, struct machine machine)
{
	while (pc < run->length && run->steps++ < MAX_STEPS) {
		const struct sock_filter *const op = &run->filter[pc++];
		const struct value operand = BPF_SRC(op->code) == BPF_X ? machine.x : known(op->k);

		switch (BPF_CLASS(op->code)) {
		case BPF_LD:
			machine.a = load(run, &machine, op);
			break;
		case BPF_LDX:
			machine.x = load(run, &machine, op);
			break;
		case BPF_ST:
			machine.memory[op->k % BPF_MEMWORDS] = machine.a;
			break;
		case BPF_STX:
			machine.memory[op->k % BPF_MEMWORDS] = machine.x;
			break;
		case BPF_ALU:
			machine.a = compute(BPF_OP(op->code), machine.a, operand);
			break;
		case BPF_JMP:
			if (BPF_OP(op->code) == BPF_JA)
				pc += op->k;
			else if (machine.a.known && operand.known)
				pc += holds(BPF_OP(op->code), machine.a.bits, operand.bits)
					      ? op->jt
					      : op->jf;
			else if (allows_from(run, pc + op->jt, machine))
				pc += op->jf;
			else
				return false;
			break;
		case BPF_RET:
			return is_permission(BPF_RVAL(op->code) == BPF_A ? machine.a
									 : known(op->k));
		default:
			if (BPF_MISCOP(op->code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return false;
}

bool
bpf_allows(const struct sock_filter *filter, size_t length, const struct system_call *call)
{
	struct run run = {filter, length, call, 0};

	return allows_from(&run, 0, (struct machine){.a = known(0), .x = known(0)});
}
