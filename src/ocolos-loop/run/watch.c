#include "ocolos-loop/run/watch.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/alloc.h"

enum { LONGEST_POLL_MS = 60 * 1000 };

static int signals = -1;
static int target = -1;
static const char *ending;

bool
watch_init(int target_pidfd)
{
	static const int requests[] = {SIGINT, SIGTERM, SIGHUP};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		struct sigaction action;

		/* A blocked signal arrives even if it is ignored, which would defeat nohup(1). */
		if (sigaction(requests[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, requests[i]);
	}
	signal(SIGCHLD, SIG_DFL);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	target = target_pidfd;
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals >= 0 || fail_errno("cannot watch for signals");
}

double
watch_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void
watch_wait(double deadline)
{
	struct pollfd events[] = {{.fd = signals, .events = POLLIN},
				  {.fd = target, .events = POLLIN}};
	const double left_ms = ceil((deadline - watch_clock()) * 1e3);
	struct signalfd_siginfo received;

	if (poll(events, ARRAY_SIZE(events), (int)fmax(0, fmin(left_ms, LONGEST_POLL_MS))) <= 0)
		return;
	while (read(signals, &received, sizeof(received)) == sizeof(received))
		if (received.ssi_signo != SIGCHLD && !ending)
			ending = "interrupted";
	if (events[1].revents) {
		ending = "the target has ended";
		target = -1;
	}
}

const char *
watch_ending(void)
{
	watch_wait(0);
	return ending;
}

bool
watch_rest(double seconds)
{
	const double deadline = watch_clock() + seconds;

	while (!watch_ending()) {
		if (watch_clock() >= deadline)
			return true;
		watch_wait(deadline);
	}
	return fail("%s", ending);
}
