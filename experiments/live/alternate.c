/*
 * Lets several running workloads take turns in short bursts, so that a machine whose speed wanders
 * treats them alike.  Each line of standard input describes one:
 *
 *	NAME DRIVER THREAD,THREAD... COUNTER
 *
 * DRIVER is the pid that is stopped between bursts, and COUNTER a file that counts its work (see
 * ../workloads/probe.h).  The CPU time is that of the threads, and of all that they start.
 * Each burst gives a line: ROUND NAME WORK CPU_SECONDS SECONDS.  The drivers are left running.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A burst is counted only once it has filled the caches and the branch predictors. */
enum { MAX_WORKLOADS = 32, MAX_THREADS = 128, WARM_UP_MS = 15 };

struct workload {
	char name[64];
	pid_t driver;
	int clocks[MAX_THREADS];
	int counter;
	size_t clock_count;
};

struct reading {
	uint64_t work;
	double cpu_seconds, seconds;
};

/* A thread that has ended by now is passed over. */
static void
open_clocks(struct workload *workload, char *threads)
{
	struct perf_event_attr attributes = {.size = sizeof(attributes),
					     .type = PERF_TYPE_SOFTWARE,
					     .config = PERF_COUNT_SW_TASK_CLOCK,
					     .inherit = 1,
					     .exclude_kernel = 1};

	workload->clock_count = 0;
	for (const char *tid; (tid = strsep(&threads, ","));) {
		if (workload->clock_count == MAX_THREADS)
			errx(1, "%s has too many threads", workload->name);
		const long clock = syscall(SYS_perf_event_open, &attributes, atoi(tid), -1, -1, 0);
		if (clock >= 0)
			workload->clocks[workload->clock_count++] = (int)clock;
		else if (errno != ESRCH)
			err(1, "%s: thread %s", workload->name, tid);
	}
}

static size_t
read_workloads(struct workload *workloads)
{
	char threads[4096], path[4096];

	for (size_t count = 0; count < MAX_WORKLOADS; count++) {
		struct workload *next = &workloads[count];
		int fields = scanf("%63s %d %4095s %4095[^\n]", next->name, &next->driver, threads,
				   path);

		if (fields == EOF)
			return count;
		if (fields != 4 || next->driver <= 0)
			errx(1, "line %zu is not 'NAME DRIVER THREADS COUNTER'", count + 1);
		open_clocks(next, threads);
		if ((next->counter = open(path, O_RDONLY)) < 0)
			err(1, "%s", path);
	}
	errx(1, "too many workloads");
}

static struct reading
take_reading(const struct workload *workload)
{
	struct reading reading = {0};
	struct timespec now;
	uint64_t nanoseconds;

	clock_gettime(CLOCK_MONOTONIC, &now);
	reading.seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
	for (size_t i = 0; i < workload->clock_count; i++) {
		if (read(workload->clocks[i], &nanoseconds, sizeof(nanoseconds)) < 0)
			err(1, "%s: cannot read the CPU time", workload->name);
		reading.cpu_seconds += (double)nanoseconds / 1e9;
	}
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
