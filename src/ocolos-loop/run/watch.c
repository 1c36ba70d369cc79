#include "ocolos-loop/run/watch.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

static const double TICK_SECONDS = 0.25;

static int signals = -1;
static const char *ending;

static struct {
	void (*call)(void *context);
	void *context;
	double due;
} ticker;

bool
watch_init(void)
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
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals >= 0 || fail_errno("cannot watch for signals");
}

void
watch_end(const char *reason)
{
	ending = ending ?: reason;
}

void
watch_on_tick(void (*tick)(void *context), void *context)
{
	ticker.call = tick;
	ticker.context = context;
}

double
watch_clock(void)
{
	return (double)clock_now() / SECOND;
}

static void
take_news(int patience_ms)
{
	struct pollfd event = {.fd = signals, .events = POLLIN};
	struct signalfd_siginfo received;

	if (poll(&event, 1, patience_ms) <= 0)
		return;
	while (read(signals, &received, sizeof(received)) == sizeof(received))
		if (received.ssi_signo != SIGCHLD)
			watch_end("interrupted");
}

void
watch_wait(double deadline)
{
	const double now = watch_clock();

	if (now < ticker.due) {
		take_news((int)ceil(1e3 * fmax(0, fmin(deadline, ticker.due) - now)));
		return;
	}
	ticker.due = now + TICK_SECONDS;
	if (ticker.call && !ending)
		ticker.call(ticker.context);
}

const char *
watch_ending(void)
{
	take_news(0);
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
