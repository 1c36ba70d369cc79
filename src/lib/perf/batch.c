#include "lib/perf/batch.h"

void
perf_batch_deinit(struct perf_batch *batch)
{
	vec_deinit(&batch->records);
	vec_deinit(&batch->branches);
	vec_deinit(&batch->text);
}

void
perf_batch_clear(struct perf_batch *batch)
{
	batch->records.count = batch->branches.count = batch->text.count = 0;
	vec_reserve(&batch->branches, 1);
	vec_reserve(&batch->text, 1);
}

static inline void
add_text(struct perf_batch *batch, struct text text)
{
	if (!text.length)
		return;
	vec_reserve(&batch->text, text.length);
	put_text(batch->text.items + batch->text.count, text);
	batch->text.count += text.length;
}

void
perf_batch_add_sample(struct perf_batch *batch, const struct perf_sample *sample, size_t depth)
{
	vec_reserve(&batch->records, 1);

	struct perf_record *const record = &batch->records.items[batch->records.count++];
	/* The other thread read this memory last. */
	__builtin_prefetch(record + 2, 1);
	__builtin_prefetch((char *)(record + 2) + CACHE_LINE, 1);
	record->kind = PERF_SAMPLE;
	record->sample = *sample;
	record->sample.branch_count = depth;
	batch->branches.count += depth;
	add_text(batch, sample->event);
	add_text(batch, sample->symbol);
	add_text(batch, sample->dso);
}

void
perf_batch_add(struct perf_batch *batch, const struct perf_record *record)
{
	vec_push(&batch->records, *record);
	if (perf_record_has_path(record))
		add_text(batch, record->mapping.path);
}

static void
point_at(struct text *text, const char **next)
{
	text->data = *next;
	*next += text->length;
}

void
perf_batch_seal(struct perf_batch *batch)
{
	const struct branch *branches = batch->branches.items;
	const char *text = batch->text.items;

	vec_for_each (record, &batch->records) {
		if (perf_record_has_path(record))
			point_at(&record->mapping.path, &text);
		if (record->kind != PERF_SAMPLE)
			continue;
		point_at(&record->sample.event, &text);
		point_at(&record->sample.symbol, &text);
		point_at(&record->sample.dso, &text);
		record->sample.branches = branches;
		branches += record->sample.branch_count;
	}
}
