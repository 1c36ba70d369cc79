/* What the loop says on standard output: a line for people, or with --json an object, an event. */
#pragma once

#include "lib/base/alloc.h"

struct event_field {
	const char *key;
	enum { EVENT_TEXT, EVENT_NUMBER, EVENT_FLAG } type;
	const char *text; /* a field with NULL text, or a number that is not finite, is left out */
	double number;
};

#define TEXT_FIELD(name, value) ((struct event_field){name, EVENT_TEXT, .text = (value)})
#define NUMBER_FIELD(name, value)                                                                  \
	((struct event_field){name, EVENT_NUMBER, .number = (double)(value)})
#define FLAG_FIELD(name, value) ((struct event_field){name, EVENT_FLAG, .number = (value) ? 1 : 0})

void events_use_json(void);
bool events_are_json(void);

/*
 * Prints `line`, or in JSON the time, the name, the line as "message" and the fields.  An event
 * with a NULL line appears in JSON only.  The tool ends if standard output cannot be written.
 */
#define report_event(name, line, ...)                                                              \
	report_event_fields(name, line, (const struct event_field[]){__VA_ARGS__, {0}})
/* The fields end with one that has no key. */
void report_event_fields(const char *name, const char *line, const struct event_field *fields);

/* A copy that is valid UTF-8, to be freed: in any other text, bytes past ASCII become \xNN. */
char *as_utf8(const char *text);
