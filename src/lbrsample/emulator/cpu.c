#include "lbrsample/emulator/cpu.h"

#include <cpuid.h>
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* Parts of the XSAVE area, by their numbers in the processor manuals. */
enum { PART_YMM_HIGH = 2, PART_MASKS = 5, PART_ZMM_HIGH = 6, PART_HIGH_ZMM = 7, PART_COUNT };
/* This takes in those parts, and leaves out AMX's large ones. */
enum { XSAVE_BYTES = 2688, CPUID_XSAVE = 0xd };
enum { USER_CODE_SEGMENT_64 = 0x33, EFLAGS_DIRECTION = 1 << 10, EFLAGS_OVERFLOW = 1 << 11 };

/* Intel and AMD lay the area out differently. */
static unsigned part_offsets[PART_COUNT];

/* In a virtual machine cpuid takes tens of microseconds: not while a thread is held. */
static __attribute__((constructor)) void
find_parts(void)
{
	unsigned size, offset, unused;

	for (unsigned part = PART_YMM_HIGH; part < PART_COUNT; part++) {
		if (__get_cpuid_count(CPUID_XSAVE, part, &size, &offset, &unused, &unused) &&
		    offset + size <= XSAVE_BYTES)
			part_offsets[part] = offset;
	}
}

unsigned
cpu_vector_bytes(void)
{
	if (__builtin_cpu_supports("avx512f"))
		return ZMM_BYTES;
	return __builtin_cpu_supports("avx") ? YMM_BYTES : XMM_BYTES;
}

bool
cpu_in_long_mode(const struct user_regs_struct *regs)
{
	return regs->cs == USER_CODE_SEGMENT_64;
}

bool
cpu_in_system_call(const struct user_regs_struct *regs)
{
	return (long long)regs->orig_rax >= 0;
}

/* Copies bytes `from` to `to` of each of the low vector registers, out of a packed array. */
static void
load_slices(struct cpu *cpu, const void *slices, size_t from, size_t to)
{
	for (size_t i = 0; i < LOW_VECTOR_COUNT; i++)
		memcpy(cpu->vectors[i] + from, (const uint8_t *)slices + i * (to - from),
		       to - from);
}

static bool
load_vectors(struct cpu *cpu, pid_t tid)
{
	const unsigned width = cpu_vector_bytes();
	uint8_t area[XSAVE_BYTES] = {0};
	struct iovec where = {area, sizeof(area)};

	if (ptrace(PTRACE_GETREGSET, tid, width > XMM_BYTES ? NT_X86_XSTATE : NT_FPREGSET, &where))
		return false;
	memcpy(&cpu->floating, area, sizeof(cpu->floating));
	load_slices(cpu, cpu->floating.xmm_space, 0, XMM_BYTES);
	if (width >= YMM_BYTES)
		load_slices(cpu, area + part_offsets[PART_YMM_HIGH], XMM_BYTES, YMM_BYTES);
	if (width >= ZMM_BYTES) {
		load_slices(cpu, area + part_offsets[PART_ZMM_HIGH], YMM_BYTES, ZMM_BYTES);
		memcpy(cpu->vectors + LOW_VECTOR_COUNT, area + part_offsets[PART_HIGH_ZMM],
		       (VECTOR_COUNT - LOW_VECTOR_COUNT) * sizeof(*cpu->vectors));
		memcpy(cpu->masks, area + part_offsets[PART_MASKS], sizeof(cpu->masks));
	}
	return true;
}

bool
cpu_load(struct cpu *cpu, pid_t tid, const struct user_regs_struct *regs)
{
	*cpu = (struct cpu){
		.registers = {regs->rax, regs->rcx, regs->rdx, regs->rbx, regs->rsp, regs->rbp,
			      regs->rsi, regs->rdi, regs->r8, regs->r9, regs->r10, regs->r11,
			      regs->r12, regs->r13, regs->r14,
			      regs->r15, [FS_BASE] = regs->fs_base, [GS_BASE] = regs->gs_base},
		.ip = regs->rip,
		.flags = (uint32_t)(regs->eflags & 0xff) << 8 |
			 (regs->eflags & EFLAGS_OVERFLOW ? FLAG_OVERFLOW : 0),
		.backwards = regs->eflags & EFLAGS_DIRECTION,
	};
	return load_vectors(cpu, tid);
}

void
cpu_exchange_floating(struct user_fpregs_struct *save, const struct user_fpregs_struct *load)
{
	__asm__ volatile("fxsave64 %0; fxrstor64 %1"
			 : "=m"(*save)
			 : "m"(*load)
			 : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
			   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory");
}
