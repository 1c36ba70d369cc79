#include "ocolos-swap/load/stub.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cpuid.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum {
	RED_ZONE = 128,
	DIRECTION_FLAG = 1 << 10,
	/* x87, SSE, AVX, MPX, AVX-512 and APX: all that the C library may change. */
	SAVED_STATE = 0xff | 1 << 19,
};

#define HIDDEN __attribute__((visibility("hidden")))
extern HIDDEN const uint8_t stub_start[], stub_last_syscall[], stub_end[];
extern HIDDEN const uint8_t stub_dlopen[], stub_map[], stub_advise[];

#define CONSTANT(name, value) __asm__(".set " #name ", %c0" : : "i"(value))
#define ARGUMENT(name) CONSTANT(.L##name, offsetof(struct stub_frame, arguments.name))

/* Never called: only inside a function can C hand constants to the assembler. */
static __attribute__((used)) void
assemble(void)
{
	CONSTANT(.Lsignal_mask, offsetof(struct stub_frame, signal_mask));
	ARGUMENT(address);
	ARGUMENT(size);
	ARGUMENT(advice);
	ARGUMENT(eh_frame);
	ARGUMENT(register_frame_info);
	ARGUMENT(dlopen);
	ARGUMENT(dlclose);
	ARGUMENT(dlerror);
	ARGUMENT(errno_location);
	ARGUMENT(path);
	CONSTANT(.Lbase, offsetof(struct stub_frame, arguments.address));
	CONSTANT(.Lstack_size, STUB_STACK_SIZE);
	CONSTANT(.Lsaved_state, SAVED_STATE);
	CONSTANT(.Lsys_close, SYS_close);
	CONSTANT(.Lsys_madvise, SYS_madvise);
	CONSTANT(.Lsys_mmap, SYS_mmap);
	CONSTANT(.Lsys_munmap, SYS_munmap);
	CONSTANT(.Lsys_openat, SYS_openat);
	CONSTANT(.Lsys_sigprocmask, SYS_rt_sigprocmask);
	CONSTANT(.Lset_mask, SIG_SETMASK);
	CONSTANT(.Lbind_now, RTLD_NOW);
	CONSTANT(.Laddress_taken, -EEXIST);
	CONSTANT(.Lopen_flags, O_RDONLY | O_CLOEXEC);
	CONSTANT(.Lcode, PROT_READ | PROT_EXEC);
	CONSTANT(.Ldata, PROT_READ | PROT_WRITE);
	CONSTANT(.Lexactly_there, MAP_PRIVATE | MAP_FIXED_NOREPLACE);
	CONSTANT(.Lanonymous, MAP_PRIVATE | MAP_ANONYMOUS);

	/*
	 * The registers come set for the mmap of the stack.  %rsp is the frame, %rbp the
	 * arguments within it and %r12 the routine.  %rbx keeps the stack and %r15 the result.
	 */
	__asm__("	.pushsection .rodata\n"
		"	.macro	load value, register\n" /* three bytes, for a small value */
		"	push	$\\value\n"
		"	pop	\\register\n"
		"	.endm\n"

		"stub_start:\n"
		"	syscall\n"
		"	mov	%rax, %r15\n"
		"	mov	%rax, %rbx\n"
		"	test	%rax, %rax\n"
		"	js	1f\n"
		"	lea	.Lstack_size(%rbx), %rsp\n"
		"	mov	$.Lsaved_state, %eax\n"
		"	cltd\n"
		"	xsave64	(%rbx)\n"
		"	call	*%r12\n"
		"	xchg	%rax, %r15\n"
		"	mov	$.Lsaved_state, %eax\n"
		"	cltd\n"
		"	xrstor64 (%rbx)\n"
		"	lea	-.Lbase(%rbp), %rsp\n"
		"	mov	%rbx, %rdi\n"
		"	mov	$.Lstack_size, %esi\n"
		"	load	.Lsys_munmap, %rax\n"
		"	syscall\n"
		"1:	load	.Lset_mask, %rdi\n"
		"	lea	.Lsignal_mask-.Lbase(%rbp), %rsi\n"
		"	xor	%edx, %edx\n"
		"	load	8, %r10\n"
		"	load	.Lsys_sigprocmask, %rax\n"
		"	syscall\n"
		"stub_last_syscall:\n"
		/* struct user_regs_struct is laid out for this: it ends in an interrupt frame. */
		"	.irp	r, r15,r14,r13,r12,rbp,rbx,r11,r10,r9,r8,rax,rcx,rdx,rsi,rdi\n"
		"	pop	%\\r\n"
		"	.endr\n"
		"	add	$8, %rsp\n"
		"	iretq\n"

		"stub_advise:\n"
		"	mov	.Laddress-.Lbase(%rbp), %rdi\n"
		"	mov	.Lsize-.Lbase(%rbp), %rsi\n"
		"	mov	.Ladvice-.Lbase(%rbp), %edx\n"
		"	load	.Lsys_madvise, %rax\n"
		"	syscall\n"
		"	ret\n"

		"stub_dlopen:\n"
		"	push	%rbx\n"
		"	call	*.Lerrno_location-.Lbase(%rbp)\n"
		"	mov	%rax, %rbx\n"
		"	mov	(%rbx), %r13d\n"
		"	lea	.Lpath-.Lbase(%rbp), %rdi\n"
		"	load	.Lbind_now, %rsi\n"
		"	call	*.Ldlopen-.Lbase(%rbp)\n"
		"	xchg	%rax, %rdi\n"
		"	test	%rdi, %rdi\n"
		"	jnz	1f\n"
		"	call	*.Ldlerror-.Lbase(%rbp)\n"
		"	jmp	2f\n"
		/* A handle is a link map, which begins with the distance from the wanted address.
		 */
		"1:	mov	(%rdi), %rax\n"
		"	test	%rax, %rax\n"
		"	jz	2f\n"
		"	call	*.Ldlclose-.Lbase(%rbp)\n"
		"	load	.Laddress_taken, %rax\n"
		"2:	mov	%r13d, (%rbx)\n"
		"	pop	%rbx\n"
		"	ret\n"

		"stub_map:\n"
		"	push	%rbx\n"
		"	lea	.Lpath-.Lbase(%rbp), %rsi\n"
		"	mov	$.Lopen_flags, %edx\n"
		"	mov	$.Lsys_openat, %eax\n"
		"	syscall\n"
		"	test	%rax, %rax\n"
		"	js	2f\n"
		"	xchg	%rax, %r8\n"
		"	mov	.Laddress-.Lbase(%rbp), %rdi\n"
		"	mov	.Lsize-.Lbase(%rbp), %rsi\n"
		"	load	.Lcode, %rdx\n"
		"	mov	$.Lexactly_there, %r10d\n"
		"	load	.Lsys_mmap, %rax\n"
		"	syscall\n"
		"	push	%rax\n"
		"	mov	%r8d, %edi\n"
		"	load	.Lsys_close, %rax\n"
		"	syscall\n"
		"	pop	%rax\n"
		"	test	%rax, %rax\n"
		"	js	2f\n"
		"	mov	.Lregister_frame_info-.Lbase(%rbp), %rbx\n"
		"	test	%rbx, %rbx\n"
		"	jz	1f\n"
		/* The unwinder wants a few words to keep. */
		"	xor	%edi, %edi\n"
		"	load	127, %rsi\n"
		"	load	.Ldata, %rdx\n"
		"	load	.Lanonymous, %r10\n"
		"	load	.Lsys_mmap, %rax\n"
		"	syscall\n"
		"	test	%rax, %rax\n"
		"	js	2f\n"
		"	xchg	%rax, %rsi\n"
		"	mov	.Leh_frame-.Lbase(%rbp), %rdi\n"
		"	call	*%rbx\n"
		"1:	xor	%eax, %eax\n"
		"2:	pop	%rbx\n"
		"	ret\n"
		"stub_end:\n"
		"	.purgem	load\n"
		"	.popsection\n");
}

static uint64_t
offset_of(const uint8_t *label)
{
	return (uintptr_t)label - (uintptr_t)stub_start;
}

struct bytes
stub_code(void)
{
	return (struct bytes){stub_start, offset_of(stub_end)};
}

bool
stub_is_supported(void)
{
	unsigned eax, ebx, ecx, edx;

	return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE);
}

size_t
stub_frame_size(const struct stub_frame *frame)
{
	return offsetof(struct stub_frame, arguments.path) + strlen(frame->arguments.path) + 1;
}

uint64_t
stub_frame_address(const struct stub_frame *frame)
{
	return (frame->regs.rsp - RED_ZONE - stub_frame_size(frame)) & ~(uint64_t)15;
}

struct user_regs_struct
stub_entry_regs(uint64_t stub, enum stub_routine routine, const struct stub_frame *frame)
{
	static const uint8_t *const routines[] = {
		[STUB_DLOPEN] = stub_dlopen,
		[STUB_MAP] = stub_map,
		[STUB_ADVISE] = stub_advise,
	};
	struct user_regs_struct regs = frame->regs;

	regs.rip = stub;
	regs.rsp = stub_frame_address(frame);
	regs.rbp = regs.rsp + offsetof(struct stub_frame, arguments);
	regs.r12 = stub + offset_of(routines[routine]);
	regs.eflags &= ~(unsigned long long)DIRECTION_FLAG;
	regs.orig_rax = -1ULL; /* so that the kernel restarts nothing */

	regs.rax = SYS_mmap;
	regs.rdi = 0;
	regs.rsi = STUB_STACK_SIZE;
	regs.rdx = PROT_READ | PROT_WRITE;
	regs.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
	regs.r8 = -1ULL;
	regs.r9 = 0;
	return regs;
}

bool
stub_has_finished(uint64_t stub, const struct user_regs_struct *regs, int64_t *ret)
{
	*ret = (int64_t)regs->r15;
	return regs->rip == stub + offset_of(stub_last_syscall);
}
