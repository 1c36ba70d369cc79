#include "lib/perf/data/events.h"

#include <inttypes.h>

/* Offsets in struct perf_event_attr, which has grown at its end over the years. */
enum {
	ATTR_SAMPLE_TYPE = 24,
	ATTR_READ_FORMAT = 32,
	ATTR_FLAGS = 40,
	ATTR_BRANCH_SAMPLE_TYPE = 72,
	ATTR_FLAG_SAMPLE_ID_ALL = 1 << 18,
};

void
events_deinit(struct events *events)
{
	vec_for_each (event, &events->list)
		free((void *)event->name.data);
	vec_deinit(&events->list);
	table_deinit(&events->ids);
}

/* 0 if it lies outside. */
static uint64_t
word_at(struct bytes bytes, size_t offset)
{
	struct cursor cursor = cursor_over(bytes);

	cursor_seek(&cursor, offset);
	return cursor_u64(&cursor);
}

bool
events_add(struct events *events, struct bytes attr, struct bytes ids)
{
	events->ids_listed += ids.size / sizeof(uint64_t);
	if (events->list.count == MOST_EVENTS || events->ids_listed > MOST_EVENT_IDS)
		return fail("the recording passes the limit of %d events or %d counters; record "
			    "fewer events",
			    MOST_EVENTS, MOST_EVENT_IDS);
	for (struct cursor cursor = cursor_over(ids); cursor_left(&cursor) >= sizeof(uint64_t);) {
		const uint64_t id = cursor_u64(&cursor);

		table_get(&events->ids, struct event_id, &id)->event_index = events->list.count;
	}
	vec_push(&events->list,
		 (struct event){word_at(attr, ATTR_SAMPLE_TYPE), word_at(attr, ATTR_READ_FORMAT),
				word_at(attr, ATTR_BRANCH_SAMPLE_TYPE),
				word_at(attr, ATTR_FLAGS) & ATTR_FLAG_SAMPLE_ID_ALL});
	return true;
}

static struct event *
event_by_id(const struct events *events, uint64_t id)
{
	/* The records that perf makes up itself have the id 0. */
	if (events->list.count == 1 || !id)
		return events->list.items;

	const struct event_id *const known = table_find(&events->ids, &id);
	return known ? &events->list.items[known->event_index] : NULL;
}

static void
name_event(struct event *event, const char *name)
{
	if (event && !event->name.data)
		event->name = text_of(xstrdup(name));
}

void
events_name(struct events *events, uint64_t id, const char *name)
{
	name_event(event_by_id(events, id), name);
}

bool
events_describe(struct events *events, struct bytes feature)
{
	struct cursor cursor = cursor_over(feature);
	const uint32_t count = cursor_u32(&cursor), attr_size = cursor_u32(&cursor);

	for (uint32_t i = 0; i < count && !cursor.bad; i++) {
		cursor_bytes(&cursor, attr_size);

		const uint64_t id_count = cursor_u32(&cursor);
		struct cursor name = cursor_over(cursor_bytes(&cursor, cursor_u32(&cursor)));
		const struct bytes ids = cursor_bytes(&cursor, id_count * sizeof(uint64_t));

		if (ids.size)
			events_name(events, word_at(ids, 0), cursor_string(&name));
		else if (i < events->list.count)
			name_event(&events->list.items[i], cursor_string(&name));
	}
	return !cursor.bad || fail("the names of its events are damaged; copy or record it again");
}

/* A word of a sample, after those of its fields that are in `before`. */
static uint64_t
leading_field(const struct event *event, const struct raw_record *record, uint64_t before)
{
	return word_at(record->whole,
		       RECORD_HEADER_SIZE + size_of_fields(event->sample_type & before));
}

/* A word at the end of any other record, before those of its fields that are in `after`. */
static uint64_t
trailing_field(const struct event *event, const struct raw_record *record, uint64_t after)
{
	const size_t distance = size_of_fields(event->sample_type & after) + sizeof(uint64_t);

	return event->sample_id_all && RECORD_HEADER_SIZE + distance <= record->whole.size
		       ? word_at(record->whole, record->whole.size - distance)
		       : 0;
}

/* Perf sees to it that the id is in the same place for all events. */
static uint64_t
id_of_record(const struct event *any, const struct raw_record *record)
{
	const bool is_sample = record->type == RECORD_SAMPLE;

	if (any->sample_type & SAMPLE_IDENTIFIER)
		return is_sample ? leading_field(any, record, 0) : trailing_field(any, record, 0);
	if (!(any->sample_type & SAMPLE_ID))
		return 0;
	return is_sample ? leading_field(any, record,
					 SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR)
			 : trailing_field(any, record, SAMPLE_STREAM_ID | SAMPLE_CPU);
}

const struct event *
event_of_record(const struct events *events, const struct raw_record *record)
{
	if (events->list.count == 1)
		return events->list.items;
	if (!events->list.count) {
		fail("it has records but no events, so its start is missing; copy or record it "
		     "again");
		return NULL;
	}

	const uint64_t id = id_of_record(events->list.items, record);
	const struct event *const event = event_by_id(events, id);
	if (!event)
		fail("a record has the id %" PRIu64
		     ", which is none of its events'; copy or record it again",
		     id);
	return event;
}

uint64_t
time_of_record(const struct event *event, const struct raw_record *record)
{
	if (!(event->sample_type & SAMPLE_TIME))
		return 0;

	const uint64_t time =
		record->type == RECORD_SAMPLE
			? leading_field(event, record, SAMPLE_IDENTIFIER | SAMPLE_IP | SAMPLE_TID)
			: trailing_field(event, record,
					 SAMPLE_ID | SAMPLE_STREAM_ID | SAMPLE_CPU |
						 SAMPLE_IDENTIFIER);
	return time == UINT64_MAX ? 0 : time;
}
