#include "ocolos-loop/report/events.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "lib/base/clock.h"

enum { SIGNIFICANT_DIGITS = 6 };

static bool using_json;

void
events_use_json(void)
{
	json_set_alloc_funcs(xmalloc, free);
	using_json = true;
}

bool
events_are_json(void)
{
	return using_json;
}

char *
as_utf8(const char *text)
{
	json_t *const valid = json_string(text);

	if (valid) {
		json_decref(valid);
		return xstrdup(text);
	}
	char *const escaped = xcalloc(strlen(text) + 1, strlen("\\xNN"));
	for (char *end = escaped; *text; text++)
		end += sprintf(end, *text & 0x80 ? "\\x%02x" : "%c", (unsigned char)*text);
	return escaped;
}

static void
add_field(json_t *object, struct event_field field)
{
	AUTO_FREE char *text = field.text ? as_utf8(field.text) : NULL;
	json_t *value = NULL;

	if (field.type == EVENT_FLAG)
		value = json_boolean(field.number != 0);
	else if (field.type == EVENT_TEXT)
		value = json_string(text);
	else if (field.number == floor(field.number) && fabs(field.number) < 0x1p53)
		value = json_integer((json_int_t)field.number);
	else
		value = json_real(field.number);
	if (value)
		json_object_set_new(object, field.key, value);
}

/* RFC 3339, to the millisecond. */
static char *
time_of_day(void)
{
	const uint64_t now = clock_read(CLOCK_REALTIME);
	const time_t seconds = (time_t)(now / SECOND);
	char date[32] = "";
	struct tm parts;

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
	return xasprintf("%s.%03uZ", date, (unsigned)(now % SECOND / MILLISECOND));
}

static void
print_json(const char *name, const char *line, const struct event_field *fields)
{
	AUTO_FREE char *time = time_of_day();
	json_t *const object = json_object();

	add_field(object, TEXT_FIELD("time", time));
	add_field(object, TEXT_FIELD("event", name));
	add_field(object, TEXT_FIELD("message", line));
	for (; fields->key; fields++)
		add_field(object, *fields);
	json_dumpf(object, stdout, JSON_COMPACT | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
	putchar('\n');
	json_decref(object);
}

void
report_event_fields(const char *name, const char *line, const struct event_field *fields)
{
	progress_clear();
	if (using_json)
		print_json(name, line, fields);
	else if (line)
		puts(line);
	finish_stdout();
}
