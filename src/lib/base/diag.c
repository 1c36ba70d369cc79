#include "lib/diag.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 4096 };

static _Thread_local char last_failure[MESSAGE_SIZE];
static atomic_bool progress_shown;

/* Formats aside first, since the arguments and the suffix may point into last_failure. */
static void
record(const char *suffix, const char *format, va_list arguments)
{
	const int saved_errno = errno;
	char message[MESSAGE_SIZE];

	const int length = vsnprintf(message, sizeof(message), format, arguments);
	if (suffix && length >= 0 && length < MESSAGE_SIZE)
		snprintf(message + length, sizeof(message) - (size_t)length, ": %.*s",
			 MESSAGE_SIZE - length, suffix);
	memcpy(last_failure, message, strlen(message) + 1);
	errno = saved_errno;
}

void
record_failure(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(NULL, format, arguments);
	va_end(arguments);
}

void
record_failure_errno(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(strerror(errno), format, arguments);
	va_end(arguments);
}

void
record_failure_context(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(last_failure, format, arguments);
	va_end(arguments);
}

const char *
failure(void)
{
	return last_failure;
}

/* One write a message keeps the lines of a pipeline's tools apart. */
static void
print(const char *ending, const char *format, va_list arguments)
{
	char message[MESSAGE_SIZE];

	vsnprintf(message, sizeof(message), format, arguments);
	progress_clear();
	fprintf(stderr, "%s: %s%s", program_invocation_short_name, message, ending);
}

void
say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print("\n", format, arguments);
	va_end(arguments);
}

void
progress(const char *format, ...)
{
	va_list arguments;

	if (!isatty(STDERR_FILENO))
		return;
	va_start(arguments, format);
	print("\r", format, arguments);
	va_end(arguments);
	progress_shown = true;
}

void
progress_clear(void)
{
	if (atomic_exchange(&progress_shown, false))
		fputs("\r\033[K", stderr);
}

void
die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print("\n", format, arguments);
	va_end(arguments);
	exit(EXIT_FAILURE);
}

void
die_failure(void)
{
	die("%s", last_failure);
}
