#include <sys/mman.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

enum { WAKE_PERIOD_NS = 200 * 1000, SHORTEST_STALL_NS = 500 * 1000 };

_Atomic uint64_t *
probe_counter(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, sizeof(uint64_t)) < 0)
		err(1, "%s", path);
	void *counter = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (counter == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return counter;
}

static int64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *
watch_stalls(void *unused)
{
	const struct timespec period = {.tv_nsec = WAKE_PERIOD_NS};
	const struct sched_param lowest_real_time = {.sched_priority = 1};

	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest_real_time) != 0)
		warnx("no real-time priority: stalls include waits for a CPU");
	for (int64_t before = now_ns();;) {
		nanosleep(&period, NULL);
		int64_t after = now_ns();
		if (after - before >= SHORTEST_STALL_NS) {
			dprintf(STDOUT_FILENO, "stall %.3f\n", (double)(after - before) / 1e6);
			/* A slow disk under the log is no stall of the workload. */
			after = now_ns();
		}
		before = after;
	}
	return unused;
}

void
probe_watch_stalls(void)
{
	pthread_t thread;

	if ((errno = pthread_create(&thread, NULL, watch_stalls, NULL)) != 0)
		err(1, "cannot start the stall watcher");
	pthread_detach(thread);
}
