#include "lbrsample/pace.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "lib/base/clock.h"
#include "lib/proc/tracee.h"

/* What is not spent is soon lost, so that a quiet spell does not end in a volley. */
static const double MOST_SAVED = 3;
static const double SHORTEST_DELAY = 200 * MICROSECOND, LONGEST_DELAY = 200 * MILLISECOND;

void
pace_init(struct pace *pace, double share, uint64_t longest_hold, uint64_t target_cpu)
{
	const uint64_t now = clock_now();

	*pace = (struct pace){
		.share = share,
		.longest_hold = (double)longest_hold,
		.usual_hold = (double)longest_hold / 4,
		.clock = now,
		.cpu = target_cpu,
		.random = {(uint16_t)now, (uint16_t)(now >> 16), (uint16_t)(now >> 32)},
	};
}

bool
pace_earn(struct pace *pace, uint64_t target_cpu)
{
	const uint64_t now = clock_now();
	const double used = (double)target_cpu - (double)pace->cpu;
	const double busy = fmin((double)(now - pace->clock), fmax(used, 0) + (double)pace->held);

	pace->balance = fmin(pace->balance + pace->share * busy, MOST_SAVED * pace->longest_hold);
	pace->clock = now;
	pace->cpu = target_cpu;
	pace->held = 0;
	return used > 0 && pace->balance >= pace->longest_hold;
}

void
pace_spend(struct pace *pace, uint64_t held)
{
	pace->held += held;
	pace->balance -= (double)held;
	pace->usual_hold += (fmin((double)held, pace->longest_hold) - pace->usual_hold) / 8;
}

uint64_t
pace_delay(struct pace *pace)
{
	const double lacking = fmax(pace->longest_hold - pace->balance, pace->usual_hold / 4);
	const double mean = fmin(fmax(lacking / pace->share, SHORTEST_DELAY), LONGEST_DELAY);

	return (uint64_t)(mean * (0.5 + erand48(pace->random)));
}

uint64_t
own_cpu_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}
