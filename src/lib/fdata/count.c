#include "lib/fdata/count.h"

#include <math.h>

bool
fine_weight_of(double weight, uint64_t *ret)
{
	if (weight != 0 && !(weight >= FDATA_LEAST_WEIGHT && weight <= FDATA_MOST_WEIGHT))
		return fail("a weight is 0 or lies between %g and %g, which %g does not",
			    FDATA_LEAST_WEIGHT, FDATA_MOST_WEIGHT, weight);

	const double whole = floor(weight);
	*ret = (uint64_t)whole * FINE_ONE + (uint64_t)llround((weight - whole) * FINE_ONE);
	return true;
}

void
fine_overflow(void)
{
	fail("a count overflows 2^63 - 1, the most that llvm-bolt reads; scale the profiles down "
	     "with --weight");
}
