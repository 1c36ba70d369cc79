/* Hands out the records of batches that are parsed ahead. */
#include <sys/param.h>

#include "lib/base/readahead.h"
#include "lib/perf/script/internal.h"

enum { RECORDS_AHEAD = 2, BRANCHES_AHEAD = 32 };

struct perf_reader {
	struct perf_parser *parser;
	struct readahead *readahead;
	/* Apart, so that the two threads do not write to one cache line. */
	struct perf_batch *batches[READAHEAD_BATCHES];
	struct perf_batch current; /* a copy, which owns nothing */
	size_t next;
	bool last;
};

static bool
fill(void *context, size_t index, bool *ret_last)
{
	struct perf_reader *const reader = context;

	return perf_parser_fill(reader->parser, reader->batches[index], ret_last);
}

struct perf_reader *
perf_reader_create(struct input *input)
{
	struct perf_reader *const reader = xcalloc(1, sizeof(*reader));

	for (size_t i = 0; i < READAHEAD_BATCHES; i++)
		reader->batches[i] = xcalloc(1, sizeof(*reader->batches[i]));
	reader->parser = perf_parser_create(input);
	reader->readahead = readahead_create(input, fill, reader);
	return reader;
}

void
perf_reader_destroy(struct perf_reader *reader)
{
	if (!reader)
		return;
	readahead_destroy(reader->readahead);
	perf_parser_destroy(reader->parser);
	for (size_t i = 0; i < READAHEAD_BATCHES; i++) {
		vec_deinit(&reader->batches[i]->records);
		vec_deinit(&reader->batches[i]->branches);
		vec_deinit(&reader->batches[i]->text);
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

uint64_t
perf_reader_damaged(const struct perf_reader *reader, uint64_t *ret_first_line)
{
	*ret_first_line = reader->current.first_damaged;
	return reader->current.damaged;
}
