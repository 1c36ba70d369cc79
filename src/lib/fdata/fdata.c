#include "lib/fdata/fdata.h"

#include "lib/base/vec.h"
#include "lib/fdata/sums.h"

struct fdata *
fdata_create(void)
{
	struct fdata *const fdata = xcalloc(1, sizeof(*fdata));

	/* Name 0, so that a place of all zeros is outside any function. */
	fdata_intern(&fdata->names, text_of("[unknown]"));
	return fdata;
}

void
fdata_destroy(struct fdata *fdata)
{
	if (!fdata)
		return;
	fdata_names_deinit(&fdata->names);
	fdata_names_deinit(&fdata->events);
	for (size_t kind = 0; kind < FDATA_KINDS; kind++)
		fdata_sums_deinit(&fdata->sums[kind]);
	free(fdata);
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

	return fine_weight_of(weight, &fine_weight) && fdata_expect(fdata, kind) &&
	       fdata_add(fdata, kind, key, mispredicts, count, fine_weight);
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

static bool
absorb_sums(struct fdata_sums *sums, const struct fdata_sums *others, const uint32_t *indices)
{
	vec_for_each (other, &others->list) {
		struct fdata_key key = other->key;

		key.from = fdata_renumber(key.from, indices);
		key.to = fdata_renumber(key.to, indices);
		if (!fdata_accumulate(fdata_sum_of(sums, key), other->mispredicts, other->count))
			return false;
	}
	return true;
}

bool
fdata_absorb(struct fdata *fdata, const struct fdata *other)
{
	AUTO_VEC(uint32_t) indices = {0};

	if ((other->has_branches && !fdata_expect(fdata, FDATA_BRANCH)) ||
	    (other->no_lbr && !fdata_expect(fdata, FDATA_SAMPLE)))
		return false;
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
	for (size_t kind = 0; kind < FDATA_KINDS; kind++)
		if (!absorb_sums(&fdata->sums[kind], &other->sums[kind], indices.items))
			return false;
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

	vec_for_each (sum, &fdata->sums[fdata->no_lbr ? FDATA_SAMPLE : FDATA_BRANCH].list)
		if (__builtin_add_overflow(total, fine_round(sum->count), &total))
			return UINT64_MAX;
	return total;
}

static const char *
name_of(const struct fdata *fdata, uint32_t place)
{
	return place & 1 ? table_entries(&fdata->names, struct fdata_name)[place >> 1].text : NULL;
}

void
fdata_visit_branches(const struct fdata *fdata, fdata_branch_visitor *visit, void *context)
{
	vec_for_each (sum, &fdata->sums[FDATA_BRANCH].list)
		visit(context,
		      (struct fdata_location){name_of(fdata, sum->key.from), sum->key.from_offset},
		      (struct fdata_location){name_of(fdata, sum->key.to), sum->key.to_offset},
		      fine_round(sum->count));
}

void
fdata_rank(const struct fdata *fdata, struct ranking *ranking)
{
	vec_for_each (sum, &fdata->sums[fdata->no_lbr ? FDATA_SAMPLE : FDATA_BRANCH].list) {
		const struct fdata_key *const key = &sum->key;
		const char *const name = name_of(fdata, fdata->no_lbr ? key->from : key->to);
		const bool counts = ranking->by == RANK_BY_ENTRIES
					    ? fdata->no_lbr || key->to_offset == 0
					    : key->from == key->to && key->to_offset != 0;

		if (name)
			ranking_add(ranking, name, counts ? sum->count : 0);
	}
}
