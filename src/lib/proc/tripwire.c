#include "lib/proc/tripwire.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/proc/procfs.h"

/* glibc's SIGSETXID and musl's SIGCANCEL.  It has a handler once a process has had two threads. */
enum { LIBC_SIGNAL = 33 };
/* With no room to queue that one, the kernel would send SIGIO, which is fatal. */
enum { LEAST_QUEUE_ROOM = 64 };
/* The inode of the first user namespace, which is the same on every system. */
static const uint64_t INITIAL_USER_NAMESPACE = 0xeffffffd;

static bool
is_true_root(void)
{
	struct stat status;

	return geteuid() == 0 && (stat("/proc/self/ns/user", &status) != 0 ||
				  status.st_ino == INITIAL_USER_NAMESPACE);
}

/* No capability lets a descriptor signal another user's thread, and the kernel fails silently. */
static bool
may_signal(const struct proc_signals *signals)
{
	return geteuid() == signals->real_user || geteuid() == signals->saved_user ||
	       is_true_root();
}

static int
find_ignored_signal(const struct proc_signals *signals)
{
	/* Programs that ignore SIGPIPE sometimes do so only for a while, so it comes last. */
	static const int candidates[] = {SIGWINCH, SIGURG, SIGCHLD, SIGPIPE};
	const uint64_t by_default = signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCHLD);
	const uint64_t usable =
		(signals->ignored | (by_default & ~signals->caught)) & ~signals->blocked;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		if (usable & signal_bit(candidates[i]))
			return candidates[i];
	}
	return 0;
}

/*
 * A signal that turned out to be blocked would stay pending, for sigwait(3) or a signalfd to show.
 * A thread that is not asleep may be entering or leaving a call that hides its mask.
 */
static bool
choose_signal(const struct tripwire *wire, pid_t tid, const struct proc_sleep *sleep, int *ret)
{
	struct proc_signals signals;

	if (!proc_read_signals(tid, &signals))
		return false;
	if (!may_signal(&signals))
		return fail("thread %d is another user's; run as that user or as root", tid);
	*ret = sleep && sleep_hides_signal_mask(sleep) ? 0 : find_ignored_signal(&signals);
	if (signals.caught & ~signals.blocked & signal_bit(LIBC_SIGNAL) &&
	    signals.queue_room >= LEAST_QUEUE_ROOM && (!*ret || !sleep))
		*ret = LIBC_SIGNAL;

	/* The C library blocks even its own signal, but only for moments. */
	const bool may_pass = wire->can_wait || signals.blocked & signal_bit(LIBC_SIGNAL);
	return *ret ||
	       fail_as(may_pass ? FAILURE_BUSY : FAILURE_UNSUPPORTED,
		       "thread %d blocks or catches every signal that would do nothing", tid);
}

static int
open_event(struct perf_event_attr *event, pid_t tid)
{
	event->size = sizeof(*event);
	event->disabled = event->exclude_kernel = event->exclude_hv = 1;
	event->wakeup_events = 1;

	const int fd = (int)syscall(SYS_perf_event_open, event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0 && (errno == EACCES || errno == EPERM))
		fail("perf_event_open(2) is denied; run as root, set kernel.perf_event_paranoid to "
		     "2, or let the container make that call");
	else if (fd < 0)
		fail("perf_event_open(2) gives no %s: %s",
		     event->type == PERF_TYPE_BREAKPOINT ? "breakpoint" : "timer", strerror(errno));
	return fd;
}

void
tripwire_say_fallback(void)
{
	static atomic_flag said = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&said))
		say("stopping threads by interrupts, and avoiding system calls that would suffer: %s",
		    failure());
}

static bool
give_up(const struct tripwire *wire, pid_t tid)
{
	const bool may_pass = failure_kind() == FAILURE_BUSY;

	if (!proc_thread_lives(tid, tid) || proc_is_exiting(tid))
		return fail_as(FAILURE_GONE, "thread %d has exited", tid);
	if (may_pass)
		return false;
	if (!wire->can_wait)
		tripwire_say_fallback();
	return fail_as(FAILURE_UNSUPPORTED, "%s", failure());
}

static bool
set(struct tripwire *wire, pid_t tid, struct perf_event_attr *event, const struct proc_sleep *sleep)
{
	AUTO(close_fd) int fd = open_event(event, tid);
	int number;

	if (fd < 0 || !choose_signal(wire, tid, sleep, &number))
		return give_up(wire, tid);
	wire->signals |= signal_bit(number);
	if (fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) != 0 ||
	    fcntl(fd, F_SETSIG, number) != 0 || fcntl(fd, F_SETFL, O_ASYNC) != 0 ||
	    ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) != 0) {
		fail_errno("cannot have a perf event signal thread %d", tid);
		return give_up(wire, tid);
	}
	wire->kind = sleep ? TRIPWIRE_BREAKPOINT : TRIPWIRE_TIMER;
	wire->fd = fd;
	fd = -1;
	return true;
}

bool
tripwire_set_timer(struct tripwire *wire, pid_t tid, uint64_t period)
{
	struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.sample_period = period};

	return set(wire, tid, &event, NULL);
}

bool
tripwire_set_breakpoint(struct tripwire *wire, pid_t tid, const struct proc_sleep *sleep)
{
	struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
					.bp_type = HW_BREAKPOINT_X,
					.bp_addr = sleep->pc,
					.bp_len = sizeof(long),
					.sample_period = 1};

	if (!sleep_ends_at_pc(sleep))
		return fail_as(FAILURE_UNSUPPORTED, "no breakpoint can await thread %d", tid);
	return set(wire, tid, &event, sleep);
}

uint64_t
tripwire_cpu_time(const struct tripwire *wire)
{
	uint64_t count;

	if (wire->kind != TRIPWIRE_TIMER || read(wire->fd, &count, sizeof(count)) != sizeof(count))
		count = 0;
	return wire->past_cpu_time + count;
}

void
tripwire_remove(struct tripwire *wire)
{
	wire->past_cpu_time = tripwire_cpu_time(wire);
	if (wire->kind != TRIPWIRE_NONE)
		close(wire->fd);
	wire->kind = TRIPWIRE_NONE;
}

/* SIGCHLD has codes of its own, with the same values as those for descriptors. */
bool
tripwire_sent(const struct tripwire *wire, const siginfo_t *info)
{
	return wire->signals & signal_bit(info->si_signo) &&
	       (info->si_signo == SIGCHLD ? info->si_code == SI_SIGIO
					  : info->si_code == POLL_HUP || info->si_code == POLL_IN);
}

bool
tripwire_is_pending(const struct tripwire *wire, pid_t tid)
{
	struct proc_signals signals;

	return proc_read_signals(tid, &signals) && signals.pending & wire->signals;
}
