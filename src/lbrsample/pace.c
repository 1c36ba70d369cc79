#include "lbrsample/pace.h"

#include <math.h>
#include <stdlib.h>

#include "lib/base/clock.h"

/* What is not spent is soon lost, so that a quiet spell does not end in a volley. */
static const double MOST_SAVED = 3, MOST_UNSPENT_CPU = 4 * SECOND;
static const double SHORTEST_DELAY = 200 * MICROSECOND, LONGEST_DELAY = 50 * MILLISECOND;
/* A tick costs a few microseconds.  We are attached, to the exclusion of others, until the last. */
static const double SHORTEST_PERIOD = 30 * MICROSECOND, LONGEST_PERIOD = 2 * MILLISECOND;

void
pace_init(struct pace *pace, double share, uint64_t longest_hold)
{
	*pace = (struct pace){
		.share = share,
		.longest_hold = (double)longest_hold,
		.usual_hold = (double)longest_hold / 4,
		.clock = clock_now(),
	};
	srand48((long)pace->clock);
}

bool
pace_earn(struct pace *pace, uint64_t cpu)
{
	const uint64_t now = clock_now();
	const double unspent = pace->unspent_cpu + (double)(cpu - pace->cpu);
	const double busy = fmin((double)(now - pace->clock), unspent);

	pace->balance = fmin(pace->balance + pace->share * busy, MOST_SAVED * pace->longest_hold);
	pace->unspent_cpu = fmin(unspent - busy, MOST_UNSPENT_CPU);
	pace->clock = now;
	pace->cpu = cpu;
	return pace->balance >= pace->longest_hold;
}

void
pace_spend(struct pace *pace, uint64_t held)
{
	/* The thread would have run meanwhile. */
	pace->unspent_cpu += (double)held;
	pace->balance -= (double)held;
	pace->usual_hold += (fmin((double)held, pace->longest_hold) - pace->usual_hold) / 8;
}

uint64_t
pace_delay(const struct pace *pace)
{
	const double lacking = fmax(pace->longest_hold - pace->balance, pace->usual_hold / 4);
	const double mean = fmin(fmax(lacking / pace->share, SHORTEST_DELAY), LONGEST_DELAY);

	return (uint64_t)(mean * (0.5 + drand48()));
}

/* A thread is often found as it wakes.  Periods as long as its runs spread the ticks over them. */
uint64_t
pace_period(const struct pace *pace, uint64_t usual_run)
{
	const double between_bursts = pace->usual_hold / pace->share;
	const double range = fmin(fmin((double)usual_run, between_bursts / 2), LONGEST_PERIOD);

	return (uint64_t)(SHORTEST_PERIOD + drand48() * fmax(range, SHORTEST_PERIOD));
}
