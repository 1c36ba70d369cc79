/*
 * When to sample.  Time for holding threads is earned as the target runs, at the allowed share of
 * the time that passes or of the CPU time that it uses, whichever is less.  A burst starts only
 * when the longest that it can take has been earned.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All times are in nanoseconds. */
struct pace {
	double share;
	double longest_hold, usual_hold;
	double balance;
	uint64_t clock, cpu; /* when last earning, and the target's CPU time then */
	uint64_t held;       /* since then */
	unsigned short random[3];
};

void pace_init(struct pace *pace, double share, uint64_t longest_hold, uint64_t target_cpu);

/* Says whether a burst is due: it has been earned, and the target is not idle. */
bool pace_earn(struct pace *pace, uint64_t target_cpu);
void pace_spend(struct pace *pace, uint64_t held);

/* How long to sleep.  It is random, so that no period of the target's can keep in step with it. */
uint64_t pace_delay(struct pace *pace);

/* The CPU time that we have used. */
uint64_t own_cpu_time(void);
