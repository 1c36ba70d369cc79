/*
 * The ratio of two rates from paired observations, with a 95% interval that may be looked at after
 * every pair: the chance that it ever misses is 5%.
 */
#pragma once

/* All zeros is empty. */
struct paired_ratio {
	unsigned count;
	double sum, sum_of_squares;
};

struct interval {
	double estimate, low, high; /* 0 and infinity while the pairs are too few */
};

/* Neither rate is negative, and one is positive. */
void paired_ratio_add(struct paired_ratio *ratio, double numerator, double denominator);
struct interval paired_ratio_interval(const struct paired_ratio *ratio);
