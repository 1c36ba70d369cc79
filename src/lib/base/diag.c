#include "lib/base/diag.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 4096 };

static _Thread_local char last_failure[MESSAGE_SIZE];
static _Thread_local enum failure_kind last_kind;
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
record_failure(enum failure_kind kind, const char *format, ...)
{
	va_list arguments;

	last_kind = kind;
	va_start(arguments, format);
	record(NULL, format, arguments);
	va_end(arguments);
}

static enum failure_kind
kind_of_errno(int error)
{
	switch (error) {
	case ENOENT:
		return FAILURE_MISSING;
	case ESRCH:
		return FAILURE_GONE;
	case EBUSY:
	case EAGAIN:
		return FAILURE_BUSY;
	case EACCES:
	case EPERM:
		return FAILURE_DENIED;
	case ENOSYS:
	case EOPNOTSUPP:
		return FAILURE_UNSUPPORTED;
	default:
		return FAILURE_OTHER;
	}
}

void
record_failure_errno(const char *format, ...)
{
	va_list arguments;

	last_kind = kind_of_errno(errno);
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

enum failure_kind
failure_kind(void)
{
	return last_kind;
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
