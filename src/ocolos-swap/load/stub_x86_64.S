/* See stub.h.  It has no test, which would change the flags: closing -1 just fails. */
#include <sys/syscall.h>

#include "ocolos-swap/load/stub.h"

#define SIG_SETMASK 2

	.macro	export name
	.globl	\name
	.hidden	\name
\name:
	.endm

	.section .rodata

export stub_start
export stub_call_for_scratch
	syscall
	mov	%rax, %rbx
	jmp	.Lunmap

export stub_call_for_file
	syscall
	mov	%eax, STUB_DESCRIPTORS_OFFSET(%rbx)
	jmp	.Lclose

export stub_call
	syscall
	jmp	.Lunblock

export stub_call_with_scratch
	syscall
.Lclose:
	.set	.Ldescriptor, STUB_DESCRIPTORS_OFFSET
	.rept	STUB_DESCRIPTOR_COUNT
	mov	.Ldescriptor(%rbx), %edi
	mov	$SYS_close, %eax
	syscall
	.set	.Ldescriptor, .Ldescriptor + 4
	.endr
.Lunmap:
	mov	%rbx, %rdi
	mov	$STUB_SCRATCH_BYTES, %esi
	mov	$SYS_munmap, %eax
	syscall
.Lunblock:
	/* A signal may come as soon as it can.  A collector's handler should find what it may. */
	.irp	register, rbx, r8, r9
	mov	.Lsaved_\register(%rip), %\register
	.endr
	mov	$SIG_SETMASK, %edi
	lea	.Lsaved_signal_mask(%rip), %rsi
	mov	$0, %edx
	mov	$8, %r10d
	mov	$SYS_rt_sigprocmask, %eax
	syscall
export stub_unblocked
	.irp	register, rax, rcx, rdx, rsi, rdi, r10, r11
	mov	.Lsaved_\register(%rip), %\register
	.endr
	jmp	*.Lsaved_rip(%rip)

export stub_frame
	.irp	field, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rip, signal_mask, tid
.Lsaved_\field:
	.quad	0
	.endr
	.if	. - stub_frame != STUB_FRAME_BYTES
	.error	"the frame differs from struct stub_frame"
	.endif

	.section .note.GNU-stack, "", @progbits
