/*
 * usage: sleepers SLEEPING BUSY
 *
 * For each line of its input, prints the longest that a busy thread has been stopped in all since
 * the last, in milliseconds.  Such a thread never sleeps, so that is the time in which it neither
 * ran nor waited for a CPU.
 */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BUSY = 64 };

static atomic_uint question;
static sem_t answered;
static double stopped[MOST_BUSY];

static double
milliseconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double
milliseconds_queued(void)
{
	FILE *const file = fopen("/proc/thread-self/schedstat", "r");
	char line[128], *second;

	if (!file || !fgets(line, sizeof(line), file))
		err(1, "the kernel keeps no scheduler statistics");
	fclose(file);
	strtod(line, &second);
	return strtod(second, NULL) / 1e6;
}

/* From an arbitrary start. */
static double
milliseconds_stopped(void)
{
	for (;;) {
		const double queued = milliseconds_queued();
		const double away =
			milliseconds_on(CLOCK_MONOTONIC) - milliseconds_on(CLOCK_THREAD_CPUTIME_ID);

		if (queued == milliseconds_queued())
			return away - queued;
	}
}

static __attribute__((noinline)) unsigned
sleepers_step(unsigned value)
{
	for (int i = 0; i < 100; i++)
		value = value & 1 ? value * 3 + 1 : value / 2 + (unsigned)i;
	return value;
}

static void *
sleepers_work(void *result)
{
	double before = milliseconds_stopped();

	for (volatile unsigned seen = 0, value = 1;; seen++) {
		while (question == seen)
			value = sleepers_step(value);

		const double now = milliseconds_stopped();
		*(double *)result = now - before;
		before = now;
		sem_post(&answered);
	}
	return NULL;
}

static void *
sleepers_sleep(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void
start(void *(*run)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	if (pthread_create(&thread, &small, run, argument) != 0)
		errx(1, "cannot start a thread");
}

int
main(int argc, char **argv)
{
	const long busy = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (busy < 1 || busy > MOST_BUSY)
		errx(2, "usage: sleepers SLEEPING BUSY");
	sem_init(&answered, 0, 0);
	for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
		start(sleepers_sleep, NULL);
	for (long i = 0; i < busy; i++)
		start(sleepers_work, &stopped[i]);
	for (char line[64]; fgets(line, sizeof(line), stdin);) {
		double longest = 0;

		question++;
		for (long i = 0; i < busy; i++)
			sem_wait(&answered);
		for (long i = 0; i < busy; i++)
			longest = stopped[i] > longest ? stopped[i] : longest;
		dprintf(1, "%.3f\n", longest);
	}
	return 0;
}
