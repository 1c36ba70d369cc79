#include "lbrsample/census.h"

#include <math.h>

#include "lbrsample/pace.h"
#include "lib/base/clock.h"
#include "lib/proc/tracee.h"

/* A census reads a file for each thread.  It may take one part in this many of our time. */
enum { CENSUS_RARITY = 100 };
/* Of the memory of CPU use.  A thread that has been idle for this long is not looked at. */
enum { HALF_LIFE = SECOND };
/* What is due fades too, more slowly, in case some thread can never be caught. */
enum { DUE_LIFETIMES = 10 };
/* After this many searches have found no thread on a CPU, a queueing one will do. */
enum { SEARCHES_FOR_CPU = 3 };
/* A thread that is this many bursts ahead of its share waits for any that is behind. */
static const double MOST_AHEAD = 12;
/* What a turn counts for if it gives nothing, so that no thread can keep the others waiting. */
static const double EMPTY_TURN = 0.125;

/* `kept` is the part of the past that still counts.  The first census only sets the baseline. */
static void
update_use(const struct threads *threads, struct cpu_use *use, uint64_t total, double kept)
{
	if (threads->last_census)
		use->recent = use->recent * kept + fmax((double)total - (double)use->total, 0);
	use->total = total;
}

static struct thread
known_or_new(const struct threads *threads, pid_t tid, uint64_t now)
{
	const size_t below = count_up_to(threads->all.items, threads->all.count, tid, tid);

	if (below && threads->all.items[below - 1].tid == tid)
		return threads->all.items[below - 1];
	return (struct thread){.tid = tid, .last_active = threads->last_census ? now : 0};
}

static void
take_census(struct threads *threads)
{
	const uint64_t start = own_cpu_time(), now = clock_now();
	const double kept = exp2(-(double)(now - threads->last_census) / HALF_LIFE);
	AUTO_FREE struct thread_ids ids = {0};
	__typeof__(threads->all) all = {0};
	uint64_t cpu;

	if (!proc_list_threads(threads->pid, &ids) || !proc_cpu_time(threads->pid, &cpu))
		return;
	vec_for_each (tid, &ids) {
		struct thread thread = known_or_new(threads, *tid, now);
		struct thread_times times;
		if (!proc_thread_times(threads->pid, *tid, &times))
			continue;
		if (threads->last_census && times.running != thread.cpu.total)
			thread.last_active = now;
		update_use(threads, &thread.cpu, times.running, kept);
		thread.due *= pow(kept, 1.0 / DUE_LIFETIMES);
		vec_push(&all, thread);
	}
	vec_deinit(&threads->all);
	threads->all = all;
	update_use(threads, &threads->cpu, cpu, kept);
	/* Nobody can be chosen until there has been a second census. */
	if (threads->last_census)
		threads->next_census = now + CENSUS_RARITY * (own_cpu_time() - start);
	threads->last_census = now;
}

void
threads_init(struct threads *threads, pid_t pid)
{
	*threads = (struct threads){.pid = pid};
	take_census(threads);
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

static bool
is_active(const struct threads *threads, const struct thread *thread)
{
	return thread->last_active && threads->last_census - thread->last_active < HALF_LIFE;
}

static struct thread *
search(struct threads *threads, bool *ret_on_cpu)
{
	AUTO_VEC(struct thread *) candidates = {0};
	struct thread *most_due = NULL;
	size_t runnable = 0;

	vec_for_each (thread, &threads->all) {
		if (is_active(threads, thread))
			vec_push(&candidates, thread);
	}
	vec_sort(&candidates, compare_by_due);
	vec_for_each (thread, &candidates) {
		if ((*thread)->due <= -MOST_AHEAD && candidates.items[0]->due >= 1)
			break;

		const enum thread_activity activity =
			proc_thread_activity(threads->pid, (*thread)->tid);
		*ret_on_cpu = activity == THREAD_ON_CPU;
		if (*ret_on_cpu) {
			threads->fruitless = 0;
			return *thread;
		}
		if (activity == THREAD_RUNNABLE && !runnable++)
			most_due = *thread;
	}
	/* A thread that shares our CPU is never seen on it, and must not go without. */
	return runnable == 1 || ++threads->fruitless % SEARCHES_FOR_CPU == 0 ? most_due : NULL;
}

struct thread *
threads_choose(struct threads *threads, bool *ret_on_cpu)
{
	if (clock_now() >= threads->next_census)
		take_census(threads);
	return search(threads, ret_on_cpu);
}

void
threads_charge(struct threads *threads, struct thread *chosen, bool gave_burst)
{
	const double bursts = gave_burst ? 1 : EMPTY_TURN;

	chosen->due = fmax(chosen->due - bursts, -MOST_AHEAD - 1);
	vec_for_each (thread, &threads->all)
		thread->due += bursts * fmin(thread->cpu.recent / (threads->cpu.recent + 1), 1);
}
