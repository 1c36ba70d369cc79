/* The events of a recording.  A record can be taken apart only once its event is known. */
#pragma once

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/perf/data/format.h"

enum { MOST_EVENTS = 1 << 14, MOST_EVENT_IDS = 1 << 20 };

struct event {
	uint64_t sample_type, read_format, branch_sample_type;
	bool sample_id_all; /* its other records end in some of a sample's fields */
	struct text name;   /* empty until known */
};

/* An event on one CPU or thread. */
struct event_id {
	uint64_t id;
	size_t event_index;
	uint64_t last_count; /* in a sample that reads it */
};

struct events {
	VEC(struct event) list;
	struct table ids;  /* of event_id */
	size_t ids_listed; /* with repeats */
};

void events_deinit(struct events *events);

/* Adds a struct perf_event_attr, and the array of ids under which its records come. */
MUST_CHECK bool events_add(struct events *events, struct bytes attr, struct bytes ids);

/* Names the event of this id, unless it has a name. */
void events_name(struct events *events, uint64_t id, const char *name);
/* Takes the names from a HEADER_EVENT_DESC feature. */
MUST_CHECK bool events_describe(struct events *events, struct bytes feature);

/* The event of one of the kernel's records, valid until the next is added; NULL on failure. */
const struct event *event_of_record(const struct events *events, const struct raw_record *record);

/* 0 if the record has none. */
uint64_t time_of_record(const struct event *event, const struct raw_record *record);
