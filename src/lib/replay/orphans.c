#include "lib/replay/orphans.h"

#include "lib/replay/fit.h"

enum { STRETCH_BITS = 21, MOST_STRETCHES_A_MAPPING = 4096, MOST_OTHER_FILES = 1 << 20 };

struct donor {
	uint64_t stretch;
	const struct sampled_process *process;
};

struct other_file {
	struct address_range range;
	int32_t pid;
};

void
orphans_deinit(struct orphans *orphans)
{
	table_deinit(&orphans->donors);
	vec_deinit(&orphans->others);
	*orphans = (struct orphans){0};
}

void
orphans_see_variant(struct orphans *orphans, const struct sampled_process *process,
		    const struct perf_mapping *mapping)
{
	const uint64_t first = mapping->start >> STRETCH_BITS;
	const uint64_t last = (mapping->start + mapping->length - 1) >> STRETCH_BITS;

	for (uint64_t stretch = first;
	     stretch <= last && stretch - first < MOST_STRETCHES_A_MAPPING; stretch++)
		table_get(&orphans->donors, struct donor, &stretch)->process = process;
}

void
orphans_see_other_file(struct orphans *orphans, const struct perf_mapping *mapping)
{
	if (orphans->others.count == MOST_OTHER_FILES)
		orphans->has_too_many_others = true;
	else
		vec_push(&orphans->others,
			 (struct other_file){{mapping->start, mapping->start + mapping->length},
					     mapping->pid});
}

static bool
is_within(struct address_range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

/* A sample's addresses are the sources of its branches, and then its ip. */
static size_t
address_count(const struct perf_sample *sample)
{
	return sample->branch_count + sample->has_ip;
}

static uint64_t
address_at(const struct perf_sample *sample, size_t index)
{
	return index < sample->branch_count ? sample->branches[index].from : sample->ip;
}

bool
sample_is_contested(const struct sampled_process *process, const struct perf_sample *sample)
{
	for (size_t i = 0; process->contested.end && i < address_count(sample); i++)
		if (is_within(process->contested, address_at(sample, i)))
			return true;
	return false;
}

static bool
touches(const struct address_space *space, const struct perf_sample *sample)
{
	for (size_t i = 0; i < address_count(sample); i++)
		if (region_containing(space, address_at(sample, i)))
			return true;
	return false;
}

/* A process that has the build at one of the sample's addresses, where this one has nothing. */
static const struct sampled_process *
find_donor(const struct orphans *orphans, const struct sampled_process *process,
	   const struct perf_sample *sample, uint64_t *ret_address)
{
	for (size_t i = 0; orphans->donors.count && i < address_count(sample); i++) {
		const uint64_t address = address_at(sample, i), stretch = address >> STRETCH_BITS;
		const struct donor *const donor = table_find(&orphans->donors, &stretch);

		*ret_address = address;
		if (donor && region_containing(&donor->process->space, address) &&
		    (process->source != SPACE_MAPPED ||
		     !region_containing(&process->space, address)))
			return donor->process;
	}
	return NULL;
}

bool
orphans_contest(const struct orphans *orphans, struct sampled_process *process,
		struct address_range range)
{
	struct address_range found = {0, orphans->has_too_many_others ? UINT64_MAX : 0};

	if (range.start < process->contested.end && process->contested.start < range.end)
		return true;
	vec_for_each (other, &orphans->others) {
		if (other->range.start >= range.end || range.start >= other->range.end)
			continue;
		found = other->range;
		process->is_complete |= other->pid == process->pid;
	}
	if (!found.end)
		return false;
	if (process->source == SPACE_GUESSED)
		address_space_clear(&process->space);
	/* A process that has mapped the other file itself is in no doubt. */
	if (!process->is_complete)
		process->contested = found;
	return true;
}

/* Settles a contest by the file that perf names, or by whether the branches fit the code. */
static bool
shows_kinship(struct variants *variants, struct sampled_process *process,
	      const struct sampled_process *donor, const struct perf_sample *sample)
{
	const struct text_key dso = text_key_of(sample->dso.data, sample->dso.length);
	struct fit fit = {0};

	if (sample->dso.length && memcmp(&dso, &donor->build_path, sizeof(dso)) == 0)
		return true;
	for (size_t i = 0; i < sample->branch_count && fit.fits < FEWEST_ADDRESSES_TO_JUDGE; i++)
		fit_add(&fit, variants, code_address_of(&donor->space, sample->branches[i].from),
			true);
	if (fit.misfits > 1) {
		process->is_complete = true;
		process->source = SPACE_MAPPED;
		process->contested = (struct address_range){0};
	}
	return !fit.misfits && fit.fits == FEWEST_ADDRESSES_TO_JUDGE;
}

/* What the process has mapped by itself goes before what it borrows. */
static bool
borrow(struct sampled_process *process, const struct sampled_process *donor)
{
	struct address_space own = process->space;

	if (process->source != SPACE_MAPPED)
		address_space_clear(&own);
	own.has_bias = false;
	process->space = (struct address_space){0};

	const bool copied = address_space_copy_over(&process->space, &donor->space) &&
			    address_space_copy_over(&process->space, &own);
	address_space_clear(&own);
	process->source = SPACE_MAPPED;
	process->donor = donor;
	process->donor_version = donor->version;
	process->contested = (struct address_range){0};
	return copied;
}

bool
orphans_adopt(struct orphans *orphans, struct variants *variants, struct sampled_process *process,
	      const struct perf_sample *sample)
{
	const struct sampled_process *donor = process->donor;
	uint64_t address;

	/* If it is a thread, it has the generations that its process has loaded since. */
	if (donor && donor->version != process->donor_version && !borrow(process, donor))
		return false;
	if (donor && touches(&process->space, sample))
		return true;
	donor = find_donor(orphans, process, sample, &address);
	if (!donor ||
	    (orphans_contest(orphans, process, (struct address_range){address, address + 1}) &&
	     (process->is_complete || !shows_kinship(variants, process, donor, sample))))
		return true;
	return borrow(process, donor);
}
