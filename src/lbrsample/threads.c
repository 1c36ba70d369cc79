#include "lbrsample/threads.h"

#include <math.h>

#include "lbrsample/pace.h"
#include "lib/tracee.h"

/* A census reads a file for each thread.  It may take one part in this many of our time. */
enum { CENSUS_RARITY = 100 };
/* After this many searches have found no thread on a CPU, a queueing one will do. */
enum { SEARCHES_FOR_CPU = 3 };
/* A thread that goes unsampled for a while, or is the only choice, is not made up for without end.
 */
static const double MOST_DUE = 8;

static uint64_t
fade(uint64_t recent, uint64_t before, uint64_t now)
{
	return recent / 2 + (now >= before ? now - before : now);
}

static struct thread
count_thread(const struct threads *threads, pid_t tid, uint64_t cpu)
{
	const size_t below = count_up_to(threads->all.items, threads->all.count, tid, tid);

	if (below && threads->all.items[below - 1].tid == tid) {
		const struct thread *const old = &threads->all.items[below - 1];
		return (struct thread){tid, cpu, fade(old->recent_cpu, old->cpu, cpu), old->due};
	}
	/* The first census only sets the baseline.  A newcomer may not have been timed yet. */
	return (struct thread){tid, cpu, threads->next_census ? cpu + 1 : 0, 0};
}

static void
take_census(struct threads *threads)
{
	const uint64_t start = own_cpu_time();
	AUTO_FREE struct thread_ids ids = {0};
	__typeof__(threads->all) all = {0};
	uint64_t cpu;

	if (!proc_list_threads(threads->pid, &ids) || !proc_cpu_time(threads->pid, &cpu))
		return;
	vec_for_each (tid, &ids) {
		struct thread_times times;
		if (proc_thread_times(threads->pid, *tid, &times))
			vec_push(&all, count_thread(threads, *tid, times.running));
	}
	vec_deinit(&threads->all);
	threads->all = all;
	threads->recent_cpu =
		threads->next_census ? fade(threads->recent_cpu, threads->cpu, cpu) : 0;
	threads->cpu = cpu;
	threads->next_census = tracee_clock() + CENSUS_RARITY * (own_cpu_time() - start);
}

void
threads_init(struct threads *threads, pid_t pid)
{
	*threads = (struct threads){.pid = pid};
	take_census(threads);
	/* Nobody can be chosen until there has been a second. */
	threads->next_census = 1;
}

void
threads_deinit(struct threads *threads)
{
	vec_deinit(&threads->all);
}

static int
compare_by_due(const void *a, const void *b)
{
	return COMPARE((*(struct thread *const *)b)->due, (*(struct thread *const *)a)->due);
}

struct thread *
threads_choose(struct threads *threads, bool *ret_on_cpu)
{
	AUTO_VEC(struct thread *) active = {0};
	struct thread *most_due = NULL;
	size_t runnable = 0;

	if (tracee_clock() >= threads->next_census)
		take_census(threads);
	vec_for_each (thread, &threads->all) {
		if (thread->recent_cpu)
			vec_push(&active, thread);
	}
	vec_sort(&active, compare_by_due);
	vec_for_each (thread, &active) {
		const enum thread_activity activity =
			proc_thread_activity(threads->pid, (*thread)->tid);
		if (activity == THREAD_NOT_RUNNING)
			continue;
		most_due = runnable++ ? most_due : *thread;
		*ret_on_cpu = activity == THREAD_ON_CPU;
		/* Threads that share our CPU are never seen on it, and must not go without. */
		if (*ret_on_cpu && most_due->due - (*thread)->due < MOST_DUE) {
			threads->fruitless = 0;
			return *thread;
		}
	}
	*ret_on_cpu = false;
	if (runnable > 1 && ++threads->fruitless % SEARCHES_FOR_CPU)
		return NULL;
	return most_due;
}

void
threads_charge(struct threads *threads, struct thread *chosen)
{
	chosen->due = fmax(chosen->due - 1, -MOST_DUE);
	vec_for_each (thread, &threads->all) {
		const double share = (double)thread->recent_cpu / ((double)threads->recent_cpu + 1);
		thread->due = fmin(thread->due + fmin(share, 1), MOST_DUE);
	}
}
