#include "lib/fdata/sums.h"

enum { FEWEST_SLOTS = 32, SLOTS_A_SUM = 4 };

bool
fdata_name_is_plain(struct text name)
{
	bool is_plain = name.length > 0;

	for (size_t i = 0; i < name.length; i++)
		is_plain &= (unsigned char)name.data[i] > ' ' && name.data[i] != '\\';
	return is_plain;
}

uint32_t
fdata_intern(struct table *names, struct text name)
{
	const struct text_key key = text_key_of(name.data, name.length);
	struct fdata_name *const entry = table_get(names, struct fdata_name, &key);

	if (!entry->text) {
		entry->text = xstrndup(name.data, name.length);
		entry->is_plain = fdata_name_is_plain(name);
	}
	return (uint32_t)(entry - table_entries(names, struct fdata_name));
}

void
fdata_names_deinit(struct table *names)
{
	table_for_each (struct fdata_name, name, names)
		free(name->text);
	table_deinit(names);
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

void
fdata_sums_deinit(struct fdata_sums *sums)
{
	vec_for_each (index, &sums->by_name)
		free(index->slots);
	vec_deinit(&sums->by_name);
	vec_deinit(&sums->list);
}

static void
index_insert(struct sum_index *index, const struct fdata_sums *sums, uint32_t number)
{
	uint32_t slot = fdata_key_hash(sums->list.items[number - 1].key);

	while (index->slots[slot & index->mask])
		slot++;
	index->slots[slot & index->mask] = number;
}

static void
index_grow(struct sum_index *index, const struct fdata_sums *sums)
{
	AUTO_FREE uint32_t *old = index->slots;
	const uint32_t old_size = old ? index->mask + 1 : 0,
		       size = old ? 2 * old_size : FEWEST_SLOTS;

	index->slots = xcalloc(size, sizeof(*index->slots));
	index->mask = size - 1;
	for (uint32_t slot = 0; slot < old_size; slot++)
		if (old[slot])
			index_insert(index, sums, old[slot]);
}

struct fdata_sum *
fdata_sums_append(struct fdata_sums *sums, struct fdata_key key)
{
	if (sums->list.count >= INT32_MAX / SLOTS_A_SUM)
		out_of_memory();
	while (sums->by_name.count <= key.from >> 1)
		vec_push(&sums->by_name, (struct sum_index){0});

	struct sum_index *const index = &sums->by_name.items[key.from >> 1];
	if (index->count * SLOTS_A_SUM >= index->mask)
		index_grow(index, sums);
	vec_push(&sums->list, (struct fdata_sum){key});

	const uint32_t number = (uint32_t)sums->list.count;
	*(index->count++ ? &sums->list.items[index->last - 1].next : &index->first) = number;
	index->last = number;
	index_insert(index, sums, number);
	return &vec_last(&sums->list);
}
