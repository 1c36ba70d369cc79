#include "lib/fdata/order.h"

#include "lib/bolt/program.h"

int
fdata_compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* How a name tells local functions apart. */
enum spelling { SPELT_BARE, SPELT_WITH_NUMBER, SPELT_WITH_FILE, SPELLINGS };

static enum spelling
spelling_of(const char *name)
{
	const char *const first = strchr(name, '/'), *const last = strrchr(name, '/');

	if (!first || first == name || !text_is_decimal(text_of(last + 1)))
		return SPELT_BARE;
	return first == last ? SPELT_WITH_NUMBER : SPELT_WITH_FILE;
}

/*
 * Only the binary knows whether f/1 is f/a.c/1.  A guess could give one function the profile of
 * another, and of two spellings that are left in the file llvm-bolt drops one without a word.
 */
bool
fdata_check_spellings(const struct fdata_ordered *profiles, size_t count)
{
	struct local {
		struct text_key key;
		const char *spelt[SPELLINGS];
	};
	AUTO(table_deinit) struct table locals = {0};

	for (size_t i = 0; i < count; i++) {
		vec_for_each (name, &profiles[i].names) {
			const enum spelling spelling = spelling_of(*name);
			if (spelling == SPELT_BARE)
				continue;

			const struct text_key key = text_key_of(*name, strcspn(*name, "/"));
			const char **const spelt = table_get(&locals, struct local, &key)->spelt;
			spelt[spelling] = *name;
			if (spelt[SPELT_WITH_NUMBER] && spelt[SPELT_WITH_FILE])
				return fail(
					"'%s' and '%s' may be one function, and only the original "
					"binary that was profiled can tell; name it with --binary",
					spelt[SPELT_WITH_NUMBER], spelt[SPELT_WITH_FILE]);
		}
	}
	return true;
}

/* Stock perf2bolt numbers such namesakes by their BOLTed addresses, which nothing here can undo. */
static void
warn_of_namesakes(const struct fdata_name *name, struct program *program)
{
	if (!name->from_bolted || spelling_of(name->text) != SPELT_WITH_FILE)
		return;

	AUTO_FREE char *second =
		xasprintf("%.*s/2", (int)(strrchr(name->text, '/') - name->text), name->text);
	if (program ? function_by_profile_name(program, second) != NULL
		    : !strcmp(second, name->text))
		say("warning: perf2bolt may have given '%s' the profile of its namesake; convert the "
		    "samples with perf2fdata instead",
		    name->text);
}

static void
order_names(struct fdata_ordered *ordered, struct program *program)
{
	const struct fdata *const fdata = ordered->fdata;

	table_for_each (struct fdata_name, name, &fdata->names) {
		const struct function *const function =
			program ? function_by_profile_name(program, name->text) : NULL;
		const struct renaming renaming = {function ? program_profile_name(program, function)
							   : name->text,
						  (uint32_t)ordered->renamings.count};

		warn_of_namesakes(name, program);
		vec_push(&ordered->renamings, renaming);
	}
	vec_sort(&ordered->renamings, fdata_compare_names);
	vec_for_each (renaming, &ordered->renamings) {
		if (!ordered->names.count ||
		    strcmp(vec_last(&ordered->names), renaming->name) != 0) {
			vec_push(&ordered->names, renaming->name);
			vec_push(&ordered->first_renamings,
				 (size_t)(renaming - ordered->renamings.items));
		}
		ordered->new_indices[renaming->old_index] = (uint32_t)ordered->names.count - 1;
	}
	vec_push(&ordered->first_renamings, ordered->renamings.count);
}

static int
compare_sums(const void *left, const void *right)
{
	const struct fdata_key *const a = left, *const b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->from_offset, b->from_offset) ?:
	       COMPARE(a->to, b->to) ?: COMPARE(a->to_offset, b->to_offset);
}

static void
gather(struct fdata_ordered *ordered, const struct fdata_sums *sums, uint32_t old_index)
{
	const struct sum_index *const index = fdata_sum_index(sums, old_index);

	if (!index)
		return;
	/* If they lie scattered, each step along the chain would wait for memory. */
	for (size_t slot = 0; slot <= index->mask; slot++)
		__builtin_prefetch(&sums->list.items[(index->slots[slot] ?: index->first) - 1]);
	for (uint32_t number = index->first; number;) {
		struct fdata_sum sum = sums->list.items[number - 1];

		number = sum.next;
		sum.key.from = fdata_renumber(sum.key.from, ordered->new_indices);
		sum.key.to = fdata_renumber(sum.key.to, ordered->new_indices);
		vec_push(&ordered->run, sum);
	}
}

/* Joins sums that renaming has made equal, and drops those that come to nothing. */
static bool
compact(struct fdata_sum *sums, size_t count, size_t *ret_count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count;) {
		struct fdata_sum sum = sums[i++];

		for (; i < count && compare_sums(&sum, &sums[i]) == 0; i++)
			if (!fdata_accumulate(&sum, sums[i].mispredicts, sums[i].count))
				return false;
		if (sum.count >= FINE_ONE / 2 || sum.mispredicts >= FINE_ONE / 2)
			sums[kept++] = sum;
	}
	*ret_count = kept;
	return true;
}

bool
fdata_ordered_init(struct fdata_ordered *ordered, const struct fdata *fdata,
		   struct program *program)
{
	*ordered = (struct fdata_ordered){
		fdata, .new_indices = xcalloc(fdata->names.count, sizeof(uint32_t))};
	order_names(ordered, program);
	return fdata_check_spellings(ordered, 1);
}

void
fdata_ordered_deinit(struct fdata_ordered *ordered)
{
	vec_deinit(&ordered->names);
	vec_deinit(&ordered->run);
	vec_deinit(&ordered->renamings);
	vec_deinit(&ordered->first_renamings);
	free(ordered->new_indices);
}

bool
fdata_ordered_fetch(struct fdata_ordered *ordered, enum fdata_kind kind, size_t name_index)
{
	const size_t *const first = &ordered->first_renamings.items[name_index];

	ordered->run.count = 0;
	for (size_t i = first[0]; i < first[1]; i++)
		gather(ordered, &ordered->fdata->sums[kind], ordered->renamings.items[i].old_index);
	vec_sort(&ordered->run, compare_sums);
	return compact(ordered->run.items, ordered->run.count, &ordered->run.count);
}
