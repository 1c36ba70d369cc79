/*
 * What glibc since 2.17, musl and their kernel headers may lack.  The Makefile includes this in
 * every file, before all else.
 */
#pragma once

#ifndef __ASSEMBLER__
#include <elf.h>
#include <sys/syscall.h>

#ifndef DF_1_PIE
#define DF_1_PIE 0x08000000
#endif

/* On other processors, no filter needs a system call that is this new. */
#ifdef __x86_64__
#ifndef SYS_getrandom
#define SYS_getrandom 318
#endif
#ifndef SYS_memfd_create
#define SYS_memfd_create 319
#endif
#ifndef SYS_execveat
#define SYS_execveat 322
#endif
#ifndef SYS_copy_file_range
#define SYS_copy_file_range 326
#endif
#ifndef SYS_preadv2
#define SYS_preadv2 327
#define SYS_pwritev2 328
#endif
#ifndef SYS_io_pgetevents
#define SYS_io_pgetevents 333
#endif
#ifndef SYS_io_uring_enter
#define SYS_io_uring_enter 426
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#endif

#ifdef __GLIBC__
#define GLIBC_BEFORE(minor) (__GLIBC_MINOR__ < (minor))
#else
#define GLIBC_BEFORE(minor) 0
#endif

#if GLIBC_BEFORE(36)
#include <linux/seccomp.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif
#ifndef SECCOMP_RET_ACTION_FULL
#define SECCOMP_RET_ACTION_FULL 0xffff0000U
#endif
#ifndef SECCOMP_RET_LOG
#define SECCOMP_RET_LOG 0x7ffc0000U
#endif
#endif

#if GLIBC_BEFORE(30) || !defined(__GLIBC__)
#include <signal.h>
#include <unistd.h>

#define gettid() ((pid_t)syscall(SYS_gettid))
#define tgkill(pid, tid, number) ((int)syscall(SYS_tgkill, pid, tid, number))
#endif

#if GLIBC_BEFORE(27)
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>

#ifndef PTRACE_EVENT_STOP
#define PTRACE_EVENT_STOP 128
#endif
#define MFD_CLOEXEC 1U
#define MFD_ALLOW_SEALING 2U
#define F_ADD_SEALS 1033
#define F_SEAL_SEAL 1
#define F_SEAL_SHRINK 2
#define F_SEAL_GROW 4
#define F_SEAL_WRITE 8

#define memfd_create(name, flags) ((int)syscall(SYS_memfd_create, name, flags))
#endif

#if GLIBC_BEFORE(26)
static inline void *
reallocarray(void *old, size_t count, size_t size)
{
	size_t total;

	if (!__builtin_mul_overflow(count, size, &total))
		return realloc(old, total);
	errno = ENOMEM;
	return NULL;
}
#endif

#if GLIBC_BEFORE(25)
#define GRND_NONBLOCK 1
#define getrandom(bytes, size, flags) syscall(SYS_getrandom, bytes, size, flags)

static inline void
explicit_bzero(void *bytes, size_t size)
{
	memset(bytes, 0, size);
	__asm__ volatile("" : : "r"(bytes) : "memory");
}
#endif

#ifndef __GLIBC__
#include <stdint.h>
#include <string.h>

static inline void *
rawmemchr(const void *bytes, int wanted)
{
	return memchr(bytes, wanted, PTRDIFF_MAX);
}
#endif
#endif
