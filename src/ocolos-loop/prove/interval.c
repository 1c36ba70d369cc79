#include "ocolos-loop/prove/interval.h"

#include <math.h>

static const double MISS_CHANCE = 0.05;
/* The precision of the prior on the effect, in observations.  This suits 10 to 100 pairs. */
static const double PRIOR = 2;

/*
 * An observation is the rates' difference over their sum.  That is half the logarithm of their
 * ratio where they are close, but it is bounded, so that one stalled window cannot decide.
 */
void
paired_ratio_add(struct paired_ratio *ratio, double numerator, double denominator)
{
	const double contrast = (numerator - denominator) / (numerator + denominator);

	ratio->count++;
	ratio->sum += contrast;
	ratio->sum_of_squares += contrast * contrast;
}

static double
ratio_of(double contrast)
{
	return contrast >= 1 ? INFINITY : fmax(0, (1 + contrast) / (1 - contrast));
}

/*
 * A confidence sequence for a normal mean of unknown variance.  It holds the means at which the
 * t-test's likelihood ratio, mixed over a normal prior, is below 1 / MISS_CHANCE.  At the true mean
 * that ratio is a martingale, so Ville's inequality bounds the chance that it ever gets there.
 */
struct interval
paired_ratio_interval(const struct paired_ratio *ratio)
{
	if (!ratio->count)
		return (struct interval){1, 0, INFINITY};

	const double n = ratio->count, mean = ratio->sum / n;
	const double variance = fmax(0, ratio->sum_of_squares / n - mean * mean);
	const double threshold = pow(MISS_CHANCE * MISS_CHANCE * PRIOR / (n + PRIOR), 1 / n);
	const double share = (1 - threshold) * (n + PRIOR) / n;
	const double radius = share < 1 ? sqrt(variance * share / (1 - share)) : INFINITY;

	return (struct interval){ratio_of(mean), ratio_of(mean - radius), ratio_of(mean + radius)};
}
