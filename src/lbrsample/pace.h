/*
 * When to sample.  Time for holding threads is earned as the service runs, at the allowed share of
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
	double unspent_cpu;  /* it is learnt in lumps, and earns over the time that follows */
	uint64_t clock, cpu; /* when last earning, and the service's CPU time then */
};

void pace_init(struct pace *pace, double share, uint64_t longest_hold);

/* Says whether a burst has been earned.  `cpu` counts from pace_init(). */
bool pace_earn(struct pace *pace, uint64_t cpu);
void pace_spend(struct pace *pace, uint64_t held);

/* These are random, so that no period of the target's can keep in step with them. */

/* How long to sleep. */
uint64_t pace_delay(const struct pace *pace);
/* The period of the timer for a thread that usually keeps a CPU for so long. */
uint64_t pace_period(const struct pace *pace, uint64_t usual_run);
