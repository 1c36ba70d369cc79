#include "lib/proc/tracer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/alloc.h"

enum { EXIT_POLL_US = 20 };

struct tracer {
	bool (*work)(void *);
	void *context;
	sigset_t signal_mask;
	pid_t tid;
	char *failure; /* NULL after a success */
	enum failure_kind failure_kind;
};

static void *
run(void *argument)
{
	struct tracer *const tracer = argument;
	sigset_t all;

	tracer->tid = gettid();
	pthread_sigmask(SIG_SETMASK, &tracer->signal_mask, NULL);
	if (!tracer->work(tracer->context)) {
		tracer->failure = xstrdup(failure());
		tracer->failure_kind = failure_kind();
	}
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	return NULL;
}

bool
tracer_run(bool (*work)(void *context), void *context)
{
	struct tracer tracer = {.work = work, .context = context};
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &tracer.signal_mask);

	const int error = pthread_create(&thread, NULL, run, &tracer);
	if (!error) {
		pthread_join(thread, NULL);
		/* A thread can be joined a moment before it lets go. */
		while (tgkill(getpid(), tracer.tid, 0) == 0)
			usleep(EXIT_POLL_US);
	}
	pthread_sigmask(SIG_SETMASK, &tracer.signal_mask, NULL);
	errno = error;
	if (error)
		return fail_errno("cannot start a thread");

	AUTO_FREE char *message = tracer.failure;
	return !message || fail_as(tracer.failure_kind, "%s", message);
}
