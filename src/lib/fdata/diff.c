#include "lib/fdata/diff.h"

#include <math.h>

#include "lib/fdata/order.h"

/* A record's count in each of the profiles. */
struct pair {
	struct fdata_key key;
	double counts[2];
};

/* The two profiles, under one numbering of their names. */
struct comparison {
	struct fdata_ordered profiles[2];
	struct table names; /* of named */
	struct table pairs;
	double totals[2];
};

struct named {
	struct text_key key;
	struct function_change function;
};

static void
comparison_deinit(struct comparison *comparison)
{
	fdata_ordered_deinit(&comparison->profiles[0]);
	fdata_ordered_deinit(&comparison->profiles[1]);
	table_deinit(&comparison->names);
	table_deinit(&comparison->pairs);
}

static bool
add_side(struct comparison *comparison, size_t side, enum fdata_kind kind)
{
	struct fdata_ordered *const profile = &comparison->profiles[side];
	AUTO_FREE uint32_t *indices = xcalloc(profile->names.count, sizeof(*indices));

	for (size_t i = 0; i < profile->names.count; i++) {
		const char *const name = profile->names.items[i];
		const struct text_key key = text_key_of(name, strlen(name));
		struct named *const named = table_get(&comparison->names, struct named, &key);

		named->function.name = name;
		indices[i] = (uint32_t)(named - table_entries(&comparison->names, struct named));
	}
	for (size_t i = 0; i < profile->names.count; i++) {
		if (!fdata_ordered_fetch(profile, kind, i))
			return false;
		vec_for_each (sum, &profile->run) {
			const double count = (double)fine_round(sum->count);
			struct fdata_key key = sum->key;

			key.from = fdata_renumber(key.from, indices);
			key.to = fdata_renumber(key.to, indices);
			table_get(&comparison->pairs, struct pair, &key)->counts[side] = count;
			comparison->totals[side] += count;
		}
	}
	return true;
}

/* The mean distance of a binomial count from its mean: De Moivre's formula, or its limit. */
static double
mean_deviation(double trials, double chance)
{
	const double variance = trials * chance * (1 - chance);
	const double above = floor(trials * chance) + 1;

	if (variance > 100 || trials > 1e9 || above > trials)
		return sqrt(2 * variance / M_PI);
	return 2 * above *
	       exp(lgamma(trials + 1) - lgamma(above + 1) - lgamma(trials - above + 1) +
		   above * log(chance) + (trials - above + 1) * log1p(-chance));
}

static void
compare_records(struct comparison *comparison, struct fdata_diff *diff)
{
	const double *const totals = comparison->totals;
	double deviation = 0;

	table_for_each (struct pair, pair, &comparison->pairs) {
		const double a = pair->counts[0] / totals[0], b = pair->counts[1] / totals[1];
		/* A branch from outside belongs to the function that it enters. */
		const uint32_t place = pair->key.from & 1 ? pair->key.from : pair->key.to;
		struct function_change *const function =
			&table_entries(&comparison->names, struct named)[place >> 1].function;

		diff->overlap += fmin(a, b);
		function->change += fabs(a - b) / 2;
		function->shares[0] += a;
		function->shares[1] += b;
		/* With no real change, each count falls to either profile by their sizes alone. */
		deviation += mean_deviation(pair->counts[0] + pair->counts[1],
					    fmin(totals[0], totals[1]) / (totals[0] + totals[1]));
	}
	diff->expected_overlap = fmax(0, 1 - deviation * (1 / totals[0] + 1 / totals[1]) / 2);
}

static int
compare_changes(const void *left, const void *right)
{
	const struct function_change *const a = left, *const b = right;

	return COMPARE(b->change, a->change) ?: strcmp(a->name, b->name);
}

bool
fdata_diff_init(struct fdata_diff *diff, const struct fdata *a, const struct fdata *b,
		struct program *program)
{
	AUTO(comparison_deinit) struct comparison comparison = {0};

	*diff = (struct fdata_diff){0};
	if (!fdata_ordered_init(&comparison.profiles[0], a, program) ||
	    !fdata_ordered_init(&comparison.profiles[1], b, program) ||
	    !fdata_check_spellings(comparison.profiles, 2))
		return false;
	for (size_t side = 0; side < 2; side++) {
		if (!add_side(&comparison, side,
			      (side ? b : a)->no_lbr ? FDATA_SAMPLE : FDATA_BRANCH))
			return false;
		if (comparison.totals[side] == 0)
			return fail_as(
				FAILURE_EMPTY,
				"the %s profile has no branches or samples; record for longer",
				side ? "second" : "first");
	}
	if (a->no_lbr != b->no_lbr)
		return fail("a branch profile cannot be compared with a no_lbr one; record both in "
			    "the same way");

	compare_records(&comparison, diff);
	table_for_each (struct named, named, &comparison.names) {
		diff->function_overlap +=
			fmin(named->function.shares[0], named->function.shares[1]);
		if (named->function.change > 0)
			vec_push(&diff->changes, named->function);
	}
	vec_sort(&diff->changes, compare_changes);
	return true;
}

void
fdata_diff_deinit(struct fdata_diff *diff)
{
	vec_deinit(&diff->changes);
}
