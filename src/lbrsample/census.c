#include "lbrsample/census.h"

#include <math.h>
#include <sys/param.h>

#include "lib/base/clock.h"

/* A census may take one part in this many of our time. */
enum { CENSUS_RARITY = 100, LEAST_CENSUS_INTERVAL = 50 * MILLISECOND };
/* Of the memory of CPU use.  A thread is young for as long, and after as long idle is left out. */
enum { HALF_LIFE = SECOND };
/* What is due fades too, more slowly, in case some thread can never be caught. */
enum { DUE_LIFETIMES = 10 };
/* How many of the machine's newest ids one look takes in. */
enum { MOST_NEW_IDS = 128 };
/* An account that is this many ticks ahead of its share waits for any that is behind. */
static const double MOST_AHEAD = 12;
/* What a turn counts for if it had no tick, so that no thread can keep the others waiting. */
static const double EMPTY_TURN = 0.125;

void
census_init(struct census *census, struct service *service)
{
	const uint64_t now = clock_now();

	*census = (struct census){.service = service, .began = now, .last_look = now};
}

void
census_deinit(struct census *census)
{
	vec_deinit(&census->threads);
}

static struct thread *
find_thread(const struct census *census, pid_t tid)
{
	struct thread *const all = census->threads.items;
	const size_t below = count_up_to(all, census->threads.count, tid, tid);

	return below && all[below - 1].tid == tid ? &all[below - 1] : NULL;
}

static struct thread
new_thread(pid_t pid, pid_t tid, struct thread_times times)
{
	return (struct thread){.tid = tid,
			       .pid = pid,
			       .times = times,
			       .usual_run = times.running / MAX(times.arrivals, 1),
			       .young = true};
}

/* `kept` is the part of the past that still counts. */
static void
fade(struct account *account, double kept)
{
	account->recent *= kept;
	account->due *= pow(kept, 1.0 / DUE_LIFETIMES);
}

static struct thread
measure(struct census *census, struct thread now, uint64_t clock, double kept)
{
	const struct thread *const known = find_thread(census, now.tid);

	if (!known || known->pid != now.pid || known->times.running > now.times.running) {
		now.young = census->last_taken;
		now.first_seen = now.last_active = now.young ? clock : 0;
		return now;
	}

	struct thread thread = *known;
	const uint64_t used = now.times.running - known->times.running;
	fade(&thread.account, kept);
	thread.account.recent += (double)used;
	if (used) {
		thread.last_active = clock;
		thread.usual_run = used / MAX(now.times.arrivals - known->times.arrivals, 1);
	}
	if (!thread.young)
		census->cpu += used;
	thread.young &= clock - thread.first_seen < HALF_LIFE;
	thread.times = now.times;
	return thread;
}

static int
compare_by_id(const void *a, const void *b)
{
	return COMPARE(((const struct thread *)a)->tid, ((const struct thread *)b)->tid);
}

bool
census_take(struct census *census)
{
	const uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID), now = clock_now();
	const double kept = exp2(-(double)(now - census->last_taken) / HALF_LIFE);
	AUTO_FREE struct thread_ids ids = {0};
	__typeof__(census->threads) all = {0};
	struct thread_times times;

	census->newest_id = proc_newest_id();
	if (!service_update(census->service))
		return false;
	vec_for_each (process, &census->service->processes) {
		if (!proc_list_threads(process->pid, &ids))
			continue;
		vec_for_each (tid, &ids) {
			if (proc_thread_times(process->pid, *tid, &times))
				vec_push(&all,
					 measure(census, new_thread(process->pid, *tid, times), now,
						 kept));
		}
	}
	vec_sort(&all, compare_by_id);
	vec_deinit(&census->threads);
	census->threads = all;
	census->young_pick = NULL;
	fade(&census->young, kept);
	census->span = census->span * kept + (double)(now - MAX(census->last_taken, census->began));
	census->last_taken = now;

	/* Nothing is earned or due until CPU time has been measured, so the first come sooner. */
	const uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	census->next_due =
		now + MIN(MAX(CENSUS_RARITY * cost, LEAST_CENSUS_INTERVAL), now - census->began);
	return true;
}

/* Adds the chance that a runnable thread has a CPU to *cpus, and draws lots by it. */
static bool
wins_draw(struct thread_times times, double *cpus)
{
	const double chance =
		(double)(times.running + 1) / (double)(times.running + times.queued + 1);

	*cpus += chance;
	return drand48() * *cpus <= chance;
}

static bool
find_running_newborn(struct census *census, pid_t tid, struct thread *ret)
{
	struct proc_stat stat;
	struct thread_times times;
	uint64_t pid;

	if (!proc_read_stat(tid, tid, &stat) || stat.state != 'R' ||
	    !proc_status_number(tid, "Tgid", 0, &pid) ||
	    !service_admit(census->service, (pid_t)pid) || !proc_thread_times(tid, tid, &times))
		return false;
	*ret = new_thread((pid_t)pid, tid, times);
	return true;
}

void
census_look_at_young(struct census *census)
{
	const uint64_t now = clock_now();
	const pid_t newest = proc_newest_id();
	const pid_t oldest =
		MAX(newest - MOST_NEW_IDS, newest < census->newest_id ? 0 : census->newest_id);
	struct thread newborn;
	double cpus = 0;

	census->young_pick = NULL;
	vec_for_each (thread, &census->threads) {
		if (thread->young && thread->last_active == census->last_taken &&
		    habits_find_running(&thread->habits, thread->pid, thread->tid) &&
		    wins_draw(thread->times, &cpus))
			census->young_pick = thread;
	}
	for (pid_t tid = newest; tid > oldest; tid--) {
		if (!find_thread(census, tid) && find_running_newborn(census, tid, &newborn) &&
		    wins_draw(newborn.times, &cpus)) {
			census->newborn = newborn;
			census->young_pick = &census->newborn;
		}
	}

	const double used = cpus * (double)(now - census->last_look);
	census->young.recent += used;
	census->cpu += (uint64_t)used;
	census->last_look = now;
}

static bool
has_own_turns(const struct census *census, const struct thread *thread)
{
	return !thread->young && thread->last_active &&
	       census->last_taken - thread->last_active < HALF_LIFE &&
	       thread->habits.avoided_until <= census->last_look;
}

/*
 * On a busy machine a thread that merely keeps waking is always runnable.  To take it as often then
 * as when it works would weigh the wait, so its chance falls with its present use of the CPU.
 */
static bool
is_at_work(const struct census *census, struct thread *thread)
{
	struct thread_times times;

	if (!habits_find_running(&thread->habits, thread->pid, thread->tid) ||
	    !proc_thread_times(thread->pid, thread->tid, &times))
		return false;

	const double used = (double)(times.running - thread->running_when_met);
	const double usual = thread->account.recent *
			     (double)(census->last_look - thread->last_met) / census->span;
	thread->last_met = census->last_look;
	thread->running_when_met = times.running;
	return used >= drand48() * usual || proc_is_on_cpu(thread->pid, thread->tid);
}

struct candidate {
	double due;
	struct thread *thread;
};

static int
compare_by_due(const void *a, const void *b)
{
	return COMPARE(((const struct candidate *)b)->due, ((const struct candidate *)a)->due);
}

struct thread *
census_choose(struct census *census)
{
	AUTO_VEC(struct candidate) candidates = {0};

	/* The young may all have gone, so nobody waits for them unless one is running. */
	if (census->young_pick)
		vec_push(&candidates, (struct candidate){census->young.due, census->young_pick});
	vec_for_each (thread, &census->threads) {
		if (has_own_turns(census, thread))
			vec_push(&candidates, (struct candidate){thread->account.due, thread});
	}
	vec_sort(&candidates, compare_by_due);
	vec_for_each (candidate, &candidates) {
		struct thread *const thread = candidate->thread;

		if (candidate->due <= -MOST_AHEAD && candidates.items[0].due >= 1)
			break;
		if (thread->young || is_at_work(census, thread))
			return thread;
	}
	return NULL;
}

void
census_charge(struct census *census, struct thread *chosen, uint64_t ticks)
{
	const double cost = fmax((double)ticks, EMPTY_TURN);
	double total = census->young.recent + 1;

	vec_for_each (thread, &census->threads)
		total += has_own_turns(census, thread) ? thread->account.recent : 0;
	vec_for_each (thread, &census->threads) {
		if (has_own_turns(census, thread))
			thread->account.due += cost * thread->account.recent / total;
	}
	census->young.due += cost * census->young.recent / total;
	(chosen->young ? &census->young : &chosen->account)->due -= cost;
}
