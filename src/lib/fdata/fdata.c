/* The sums that a profile consists of. */
#include <math.h>

#include "lib/fdata/internal.h"

struct fdata *
fdata_create(void)
{
	struct fdata *const fdata = xcalloc(1, sizeof(*fdata));

	/* Name 0, so that a place of all zeros is outside any function. */
	fdata_intern(&fdata->names, text_of("[unknown]"));
	return fdata;
}

static void
names_deinit(struct table *names)
{
	table_for_each (struct fdata_name, name, names)
		free(name->text);
	table_deinit(names);
}

void
fdata_destroy(struct fdata *fdata)
{
	if (!fdata)
		return;
	names_deinit(&fdata->names);
	names_deinit(&fdata->events);
	for (size_t kind = 0; kind < FDATA_KINDS; kind++)
		table_deinit(&fdata->sums[kind]);
	free(fdata);
}

uint32_t
fdata_intern(struct table *names, struct text name)
{
	const struct text_key key = text_key_of(name.data, name.length);
	struct fdata_name *const entry = table_get(names, struct fdata_name, &key);

	if (!entry->text)
		entry->text = xstrndup(name.data, name.length);
	return (uint32_t)(entry - table_entries(names, struct fdata_name));
}

bool
fdata_fine_weight(double weight, uint64_t *ret)
{
	if (weight != 0 && !(weight >= FDATA_LEAST_WEIGHT && weight <= FDATA_MOST_WEIGHT))
		return fail("a weight is 0 or lies between %g and %g, which %g does not",
			    FDATA_LEAST_WEIGHT, FDATA_MOST_WEIGHT, weight);

	const double whole = floor(weight);
	*ret = (uint64_t)whole * FINE_ONE + (uint64_t)llround((weight - whole) * FINE_ONE);
	return true;
}

bool
fdata_expect(struct fdata *fdata, enum fdata_kind kind)
{
	if ((kind == FDATA_BRANCH && fdata->no_lbr) ||
	    (kind == FDATA_SAMPLE && fdata->has_branches))
		return fail(
			"branch and no_lbr profiles cannot be merged; leave out one of the two kinds");
	fdata->has_branches |= kind == FDATA_BRANCH;
	fdata->no_lbr |= kind == FDATA_SAMPLE;
	return true;
}

bool
fdata_accumulate(struct fdata_sum *sum, fine_count mispredicts, fine_count count)
{
	/* llvm-bolt reads counts as signed.  Neither term reaches 2^125, so nothing wraps. */
	const fine_count limit = (fine_count)INT64_MAX * FINE_ONE;

	sum->mispredicts += mispredicts;
	sum->count += count;
	return (sum->count <= limit && sum->mispredicts <= limit) ||
	       fail("a count overflows 2^63 - 1, the most that llvm-bolt reads; scale the profiles "
		    "down with --weight");
}

bool
fdata_add(struct fdata *fdata, enum fdata_kind kind, const struct fdata_key *key,
	  uint64_t mispredicts, uint64_t count, uint64_t fine_weight)
{
	return fdata_accumulate(table_get(&fdata->sums[kind], struct fdata_sum, key),
				(fine_count)mispredicts * fine_weight,
				(fine_count)count * fine_weight);
}

static uint32_t
place_of(struct fdata *fdata, const char *name)
{
	return name ? fdata_place(fdata_intern(&fdata->names, text_of(name)), true) : 0;
}

static bool
add_located(struct fdata *fdata, enum fdata_kind kind, struct fdata_location from,
	    struct fdata_location to, uint64_t mispredicts, uint64_t count, double weight)
{
	const struct fdata_key key = {place_of(fdata, from.name), place_of(fdata, to.name),
				      from.name ? from.offset : 0, to.name ? to.offset : 0};
	uint64_t fine_weight;

	return fdata_fine_weight(weight, &fine_weight) && fdata_expect(fdata, kind) &&
	       fdata_add(fdata, kind, &key, mispredicts, count, fine_weight);
}

bool
fdata_add_branch(struct fdata *fdata, struct fdata_location from, struct fdata_location to,
		 uint64_t mispredicts, uint64_t count, double weight)
{
	return add_located(fdata, FDATA_BRANCH, from, to, mispredicts, count, weight);
}

bool
fdata_add_sample(struct fdata *fdata, struct fdata_location at, uint64_t count, double weight)
{
	return add_located(fdata, FDATA_SAMPLE, at, (struct fdata_location){0}, 0, count, weight);
}

bool
fdata_can_absorb(const struct fdata *fdata, const struct fdata *other)
{
	return !((fdata->no_lbr || other->no_lbr) && (fdata->has_branches || other->has_branches));
}

bool
fdata_absorb(struct fdata *fdata, const struct fdata *other)
{
	AUTO_VEC(uint32_t) indices = {0};

	fdata->has_branches |= other->has_branches;
	fdata->no_lbr |= other->no_lbr;
	fdata->bolted |= other->bolted;
	table_for_each (const struct fdata_name, event, &other->events)
		fdata_intern(&fdata->events, text_of(event->text));
	vec_reserve(&indices, other->names.count);
	table_for_each (const struct fdata_name, name, &other->names) {
		const uint32_t index = fdata_intern(&fdata->names, text_of(name->text));

		table_entries(&fdata->names, struct fdata_name)[index].from_bolted |=
			name->from_bolted;
		vec_push(&indices, index);
	}
	for (size_t kind = 0; kind < FDATA_KINDS; kind++) {
		table_for_each (const struct fdata_sum, sum, &other->sums[kind]) {
			struct fdata_key key = sum->key;

			key.from = fdata_renumber(key.from, indices.items);
			key.to = fdata_renumber(key.to, indices.items);
			if (!fdata_accumulate(table_get(&fdata->sums[kind], struct fdata_sum, &key),
					      sum->mispredicts, sum->count))
				return false;
		}
	}
	return true;
}

bool
fdata_add_event(struct fdata *fdata, struct text event)
{
	for (size_t i = 0; i < event.length; i++)
		if ((unsigned char)event.data[i] <= ' ')
			return false;
	if (event.length)
		fdata_intern(&fdata->events, event);
	return true;
}

void
fdata_mark_bolted(struct fdata *fdata)
{
	fdata->bolted = true;
}

bool
fdata_is_no_lbr(const struct fdata *fdata)
{
	return fdata->no_lbr;
}

uint64_t
fdata_total(const struct fdata *fdata)
{
	uint64_t total = 0;

	table_for_each (struct fdata_sum, sum,
			&fdata->sums[fdata->no_lbr ? FDATA_SAMPLE : FDATA_BRANCH])
		if (__builtin_add_overflow(total, fdata_round(sum->count), &total))
			return UINT64_MAX;
	return total;
}
