/*
 * Lets several running workloads take turns in short bursts, so that a machine whose speed wanders
 * treats them alike.  Each line of standard input describes one:
 *
 *	NAME WORKER DRIVER COUNTER
 *
 * WORKER is the pid whose CPU time is read, DRIVER the pid that is stopped between bursts (the
 * same one, or a client), and COUNTER a file that counts its work (see ../workloads/probe.h).
 * Each burst gives a line: ROUND NAME WORK CPU_SECONDS SECONDS.  The drivers are left running.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A burst is counted only once it has filled the caches and the branch predictors. */
enum { MAX_WORKLOADS = 32, WARM_UP_MS = 15 };

struct workload {
	char name[64];
	pid_t driver;
	clockid_t cpu_clock;
	int counter;
};

struct reading {
	uint64_t work;
	double cpu_seconds, seconds;
};

static size_t
read_workloads(struct workload *workloads)
{
	char path[4096];
	pid_t worker;

	for (size_t count = 0; count < MAX_WORKLOADS; count++) {
		struct workload *next = &workloads[count];
		int fields =
			scanf("%63s %d %d %4095[^\n]", next->name, &worker, &next->driver, path);

		if (fields == EOF)
			return count;
		if (fields != 4 || worker <= 0 || next->driver <= 0)
			errx(1, "line %zu is not 'NAME WORKER DRIVER COUNTER'", count + 1);
		if ((errno = clock_getcpuclockid(worker, &next->cpu_clock)) != 0)
			err(1, "%s", next->name);
		if ((next->counter = open(path, O_RDONLY)) < 0)
			err(1, "%s", path);
	}
	errx(1, "too many workloads");
}

static double
seconds_on(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now) < 0)
		errx(1, "a workload has ended");
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static struct reading
take_reading(const struct workload *workload)
{
	struct reading reading = {0, seconds_on(workload->cpu_clock), seconds_on(CLOCK_MONOTONIC)};

	if (pread(workload->counter, &reading.work, sizeof(reading.work), 0) !=
	    sizeof(reading.work))
		errx(1, "%s: cannot read the counter", workload->name);
	return reading;
}

static void
signal_driver(const struct workload *workload, int number)
{
	if (kill(workload->driver, number) < 0)
		err(1, "%s", workload->name);
}

static void
run_burst(const struct workload *workload, int round, int milliseconds)
{
	signal_driver(workload, SIGCONT);
	usleep(WARM_UP_MS * 1000);
	struct reading before = take_reading(workload);
	usleep((useconds_t)milliseconds * 1000);
	struct reading after = take_reading(workload);
	signal_driver(workload, SIGSTOP);
	printf("%d %s %" PRIu64 " %.6f %.6f\n", round, workload->name, after.work - before.work,
	       after.cpu_seconds - before.cpu_seconds, after.seconds - before.seconds);
}

static void
shuffle(struct workload *workloads, size_t count)
{
	for (; count > 1; count--) {
		struct workload *chosen = &workloads[(size_t)random() % count];
		struct workload last = workloads[count - 1];

		workloads[count - 1] = *chosen;
		*chosen = last;
	}
}

int
main(int argc, char **argv)
{
	int rounds = argc == 3 ? atoi(argv[1]) : 0, milliseconds = argc == 3 ? atoi(argv[2]) : 0;
	struct workload workloads[MAX_WORKLOADS];

	if (rounds <= 0 || milliseconds <= 0) {
		fprintf(stderr, "usage: alternate ROUNDS MILLISECONDS <WORKLOADS\n");
		return 2;
	}
	size_t count = read_workloads(workloads);
	for (size_t i = 0; i < count; i++)
		signal_driver(&workloads[i], SIGSTOP);
	for (int round = 1; round <= rounds; round++) {
		shuffle(workloads, count);
		for (size_t i = 0; i < count; i++)
			run_burst(&workloads[i], round, milliseconds);
	}
	for (size_t i = 0; i < count; i++)
		signal_driver(&workloads[i], SIGCONT);
	if (fflush(stdout) != 0 || ferror(stdout))
		err(1, "standard output");
	return 0;
}
