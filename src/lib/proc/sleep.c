#include "lib/proc/sleep.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/base/text.h"
#include "lib/proc/procfs.h"

static bool
take_address(struct text *text, uint64_t *ret)
{
	return take_prefix(text, " 0x") && take_hex(text, ret);
}

bool
proc_parse_sleep(const char *text, struct proc_sleep *ret)
{
	struct text rest = text_of(text);
	const bool in_call = !take_prefix(&rest, "-");
	uint64_t number;

	if (!take_decimal(&rest, &number) || number > INT32_MAX)
		return false;
	*ret = (struct proc_sleep){.number = in_call ? (long)number : -1};
	for (size_t i = 0; in_call && i < ARRAY_SIZE(ret->arguments); i++) {
		if (!take_address(&rest, &ret->arguments[i]))
			return false;
	}
	return take_address(&rest, &ret->sp) && take_address(&rest, &ret->pc);
}

bool
proc_read_sleep(pid_t pid, pid_t tid, struct proc_sleep *ret)
{
	AUTO_FREE char *text = proc_read_text(pid, tid, "syscall");

	if (!text)
		return false;
	if (text_starts_with(text_of(text), "running"))
		return fail_as(FAILURE_BUSY, "thread %d is running", tid);
	if (!proc_parse_sleep(text, ret))
		return fail("cannot understand '/proc/%d/task/%d/syscall'", pid, tid);
	return ret->pc || fail_as(FAILURE_GONE, "thread %d has no user code to return to", tid);
}

static enum interrupt_effect
shortens_if(bool condition)
{
	return condition ? INTERRUPT_SHORTENS : INTERRUPT_DELAYS;
}

enum interrupt_effect
sleep_interrupt_effect(const struct proc_sleep *sleep)
{
	const uint64_t *const arguments = sleep->arguments;

	switch (sleep->number) {
	case -1:
	case SYS_clock_nanosleep:
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_pause:
	case SYS_poll:
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_restart_syscall:
	case SYS_rt_sigsuspend:
	case SYS_select:
	case SYS_wait4:
	case SYS_waitid:
		return INTERRUPT_HARMLESS;
	case SYS_epoll_pwait:
	case SYS_epoll_wait:
		return (int)arguments[3] < 0 ? INTERRUPT_HARMLESS : INTERRUPT_DELAYS;
	case SYS_sendto:
	case SYS_write:
		return shortens_if(arguments[2] > 1);
	case SYS_recvfrom:
		return shortens_if(arguments[3] & MSG_WAITALL);
	case SYS_recvmsg:
		return shortens_if(arguments[2] & MSG_WAITALL);
	case SYS_io_getevents:
	case SYS_io_pgetevents:
		return shortens_if(arguments[1] > 1);
	case SYS_copy_file_range:
	case SYS_pwritev2:
	case SYS_recvmmsg:
	case SYS_sendfile:
	case SYS_sendmmsg:
	case SYS_sendmsg:
	case SYS_splice:
	case SYS_writev:
		return INTERRUPT_SHORTENS;
	default:
		return INTERRUPT_DELAYS;
	}
}

/* A fault returns with the processor's resume flag set, which hides a breakpoint. */
bool
sleep_ends_at_pc(const struct proc_sleep *sleep)
{
	return sleep->number >= 0 && sleep->number != SYS_rt_sigreturn &&
	       sleep->number != SYS_execve && sleep->number != SYS_execveat;
}

bool
sleep_is_plain(const struct proc_sleep *sleep)
{
	static const short calls[] = {
		SYS_accept,     SYS_accept4,    SYS_close,     SYS_epoll_ctl, SYS_epoll_pwait,
		SYS_epoll_wait, SYS_fcntl,      SYS_fdatasync, SYS_fstat,     SYS_fsync,
		SYS_futex,      SYS_getpid,     SYS_getrusage, SYS_lseek,     SYS_newfstatat,
		SYS_openat,     SYS_poll,       SYS_ppoll,     SYS_pread64,   SYS_preadv,
		SYS_pselect6,   SYS_pwrite64,   SYS_pwritev,   SYS_read,      SYS_readv,
		SYS_recvfrom,   SYS_recvmsg,    SYS_select,    SYS_sendfile,  SYS_sendmsg,
		SYS_sendto,     SYS_setsockopt, SYS_write,     SYS_writev,
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (calls[i] == sleep->number)
			return true;
	return false;
}

bool
sleep_hides_signal_mask(const struct proc_sleep *sleep)
{
	switch (sleep->number) {
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return true;
	case SYS_ppoll:
		return sleep->arguments[3];
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_uring_enter:
		return sleep->arguments[4];
	case SYS_io_pgetevents:
	case SYS_pselect6:
		return sleep->arguments[5];
	default:
		return false;
	}
}
