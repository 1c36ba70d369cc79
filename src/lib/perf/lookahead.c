#include "lib/perf/lookahead.h"

/* The record's text follows its branches. */
struct held_record {
	size_t size;
	struct perf_record record;
	struct branch branches[];
};

void
lookahead_deinit(struct lookahead *lookahead)
{
	perf_reader_destroy(lookahead->reader);
	vec_for_each (held, &lookahead->held)
		free(*held);
	vec_deinit(&lookahead->held);
	*lookahead = (struct lookahead){0};
}

static void
move_text(struct text *text, char **room)
{
	if (text->length)
		text->data = memcpy(*room, text->data, text->length);
	*room += text->length;
}

static struct held_record *
hold(const struct perf_record *record)
{
	const struct perf_sample *const sample = &record->sample;
	const bool is_sample = record->kind == PERF_SAMPLE;
	const size_t depth = is_sample ? sample->branch_count : 0;
	size_t size = sizeof(struct held_record) + depth * sizeof(struct branch);

	if (is_sample)
		size += sample->event.length + sample->symbol.length + sample->dso.length;
	else if (perf_record_has_path(record))
		size += record->mapping.path.length;

	struct held_record *const held = xmalloc(size);
	char *room = (char *)(held->branches + depth);
	*held = (struct held_record){size, *record};
	if (is_sample) {
		held->record.sample.branches =
			memcpy(held->branches, sample->branches, depth * sizeof(struct branch));
		move_text(&held->record.sample.event, &room);
		move_text(&held->record.sample.symbol, &room);
		move_text(&held->record.sample.dso, &room);
	} else if (perf_record_has_path(record)) {
		move_text(&held->record.mapping.path, &room);
	}
	return held;
}

/* Each record is moved about once, since this waits until half of them are spent. */
static void
drop_spent(struct lookahead *lookahead)
{
	struct held_record **const held = lookahead->held.items;

	if (2 * lookahead->next < lookahead->held.count)
		return;
	for (size_t i = 0; i < lookahead->next; i++)
		free(held[i]);
	lookahead->held.count -= lookahead->next;
	memmove(held, held + lookahead->next, lookahead->held.count * sizeof(*held));
	lookahead->next = 0;
}

bool
lookahead_next(struct lookahead *lookahead, struct perf_record *ret)
{
	if (lookahead->held.count)
		drop_spent(lookahead);
	if (!lookahead->held.count)
		return perf_reader_next(lookahead->reader, ret);

	const struct held_record *const held = lookahead->held.items[lookahead->next++];
	lookahead->bytes -= held->size;
	*ret = held->record;
	return true;
}

bool
lookahead_may_wait(const struct lookahead *lookahead)
{
	return lookahead->next == lookahead->held.count && perf_reader_may_wait(lookahead->reader);
}

bool
lookahead_peek(struct lookahead *lookahead, size_t distance, struct perf_record *ret)
{
	if (lookahead->next + distance < lookahead->held.count) {
		*ret = lookahead->held.items[lookahead->next + distance]->record;
		return true;
	}
	ret->kind = PERF_END;
	if (lookahead->bytes < LOOKAHEAD_BYTES && !perf_reader_next(lookahead->reader, ret))
		return false;
	if (ret->kind != PERF_END) {
		vec_push(&lookahead->held, hold(ret));
		lookahead->bytes += vec_last(&lookahead->held)->size;
	}
	return true;
}
