#include "ocolos-loop/report/phase.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "ocolos-loop/report/events.h"

#define LONGEST_SILENCE (20 * SECOND)

static struct {
	char name[128], note[128]; /* no name between phases */
	double expected;
	uint64_t began;
	uint64_t silent_since; /* spans phases, since many short ones make a long silence too */
} phase;

void
phase_begin(double seconds, const char *format, ...)
{
	va_list arguments;

	phase.began = clock_now();
	if (!*phase.name)
		phase.silent_since = phase.began;
	phase.expected = seconds;
	*phase.note = '\0';
	va_start(arguments, format);
	vsnprintf(phase.name, sizeof(phase.name), format, arguments);
	va_end(arguments);
	report_event("phase", NULL, TEXT_FIELD("phase", phase.name));
	phase_tick();
}

void
phase_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phase.note, sizeof(phase.note), format, arguments);
	va_end(arguments);
}

void
phase_end(void)
{
	*phase.name = '\0';
	progress_clear();
}

void
phase_tick(void)
{
	if (!*phase.name)
		return;

	const uint64_t now = clock_now();
	const double elapsed = floor((double)(now - phase.began) / SECOND);
	AUTO_FREE char *time = elapsed < phase.expected
				       ? xasprintf("%.0f of %.0f s", elapsed, ceil(phase.expected))
				       : xasprintf("%.0f s", elapsed);
	AUTO_FREE char *line =
		xasprintf("%s: %s%s%s", phase.name, time, *phase.note ? ", " : "", phase.note);

	progress("%s", line);
	if (now - phase.silent_since < LONGEST_SILENCE)
		return;
	phase.silent_since = now;
	if (events_are_json())
		report_event("progress", line, TEXT_FIELD("phase", phase.name),
			     NUMBER_FIELD("seconds", elapsed));
	else if (!isatty(STDERR_FILENO))
		say("%s", line);
}
