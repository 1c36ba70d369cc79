#include "lib/perf/reader.h"

#include <sys/param.h>

#include "lib/base/readahead.h"
#include "lib/perf/data/source.h"
#include "lib/perf/script/parser.h"

enum { RECORDS_AHEAD = 2, BRANCHES_AHEAD = 32 };

struct perf_reader {
	struct input *input;
	struct perf_source *source; /* NULL until the first bytes have been seen */
	struct readahead *readahead;
	/* Apart, so that the two threads do not write to one cache line. */
	struct perf_batch *batches[READAHEAD_BATCHES];
	struct perf_batch current; /* a copy, which owns nothing */
	size_t next;
	bool last;
};

static struct perf_source *
create_source(struct input *input)
{
	struct bytes start;

	if (!input_peek_bytes(input, PERF_DATA_MAGIC_SIZE, &start))
		return NULL;
	return perf_data_recognise(start) ? perf_data_source_create(input)
					  : perf_script_source_create(input);
}

static bool
fill(void *context, size_t index, bool *ret_last)
{
	struct perf_reader *const reader = context;
	struct perf_batch *const batch = reader->batches[index];

	if (!reader->source)
		reader->source = create_source(reader->input);
	perf_batch_clear(batch);
	if (!reader->source || !reader->source->fill(reader->source, batch, ret_last))
		return false;
	perf_batch_seal(batch);
	return true;
}

struct perf_reader *
perf_reader_create(struct input *input)
{
	struct perf_reader *const reader = xcalloc(1, sizeof(*reader));

	for (size_t i = 0; i < READAHEAD_BATCHES; i++)
		reader->batches[i] = xcalloc(1, sizeof(*reader->batches[i]));
	reader->input = input;
	reader->readahead = readahead_create(input, fill, reader);
	return reader;
}

void
perf_reader_destroy(struct perf_reader *reader)
{
	if (!reader)
		return;
	readahead_destroy(reader->readahead);
	if (reader->source)
		reader->source->destroy(reader->source);
	for (size_t i = 0; i < READAHEAD_BATCHES; i++) {
		perf_batch_deinit(reader->batches[i]);
		free(reader->batches[i]);
	}
	free(reader);
}

bool
perf_reader_may_wait(const struct perf_reader *reader)
{
	return reader->next == reader->current.records.count;
}

/* The other thread wrote the batch, so it lies in another processor's cache. */
static inline __attribute__((always_inline)) void
prefetch_next(const struct perf_reader *reader)
{
	const struct perf_record *const next = &reader->current.records.items[reader->next];

	if (reader->next + RECORDS_AHEAD >= reader->current.records.count)
		return;
	for (size_t offset = 0; offset < sizeof(*next); offset += CACHE_LINE)
		__builtin_prefetch((const char *)(next + RECORDS_AHEAD) + offset);
	if (next->kind != PERF_SAMPLE)
		return;

	const size_t size = MIN(next->sample.branch_count, BRANCHES_AHEAD) * sizeof(struct branch);
	for (size_t offset = 0; offset < size; offset += CACHE_LINE)
		__builtin_prefetch((const char *)next->sample.branches + offset);
}

bool
perf_reader_next(struct perf_reader *reader, struct perf_record *ret)
{
	while (perf_reader_may_wait(reader)) {
		size_t index;

		if (reader->last) {
			ret->kind = PERF_END;
			return true;
		}
		if (!readahead_next(reader->readahead, &index, &reader->last))
			return false;
		reader->current = *reader->batches[index];
		reader->next = 0;
	}
	*ret = reader->current.records.items[reader->next++];
	prefetch_next(reader);
	return true;
}

struct perf_losses
perf_reader_losses(const struct perf_reader *reader)
{
	return reader->current.losses;
}

bool
perf_read_file(const char *path, void (*take)(void *context, const struct perf_record *record),
	       void *context)
{
	struct input *const input = input_create(path);
	struct perf_record record;
	bool read;

	if (!input)
		return false;

	struct perf_reader *const reader = perf_reader_create(input);
	while ((read = perf_reader_next(reader, &record)) && record.kind != PERF_END)
		take(context, &record);
	perf_reader_destroy(reader);
	input_destroy(input);
	return read;
}
