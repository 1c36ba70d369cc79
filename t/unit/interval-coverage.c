/*
 * usage: interval-coverage RATIO NOISE
 *
 * Simulates comparisons of two rates in that ratio, each window with log-normal noise, and looks at
 * the interval after every pair.  Prints the share of them in which it ever missed the ratio, and
 * the mean of its last upper end over its lower one.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "ocolos-loop/prove/interval.h"

enum { COMPARISONS = 2000, PAIRS = 100 };

static double
normal(void)
{
	return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

int
main(int argc, char **argv)
{
	double misses = 0, widths = 0;

	if (argc != 3)
		return 2;
	const double truth = strtod(argv[1], NULL), noise = strtod(argv[2], NULL);
	srand48(1);
	for (int comparison = 0; comparison < COMPARISONS; comparison++) {
		struct paired_ratio ratio = {0};
		struct interval interval;
		bool missed = false;

		for (int pair = 0; pair < PAIRS; pair++) {
			const double drift = exp(normal());
			const double old = drift * exp(noise * normal());

			paired_ratio_add(&ratio, truth * drift * exp(noise * normal()), old);
			interval = paired_ratio_interval(&ratio);
			missed |= truth < interval.low || truth > interval.high;
		}
		misses += missed;
		widths += interval.high / interval.low;
	}
	return printf("%.4f %.4f\n", misses / COMPARISONS, widths / COMPARISONS) < 0;
}
