/*
 * Messages and failures.
 *
 * A function that can fail returns false (or NULL) after recording why with fail().  Callers add
 * what they know with fail_context(), and main() prints the result with die_failure().  Messages
 * start in lower case, have no full stop, and give the cause and then the cure.
 */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))

enum { EXIT_USAGE = 2 };

void record_failure(const char *format, ...) PRINTF_LIKE(1);
void record_failure_errno(const char *format, ...) PRINTF_LIKE(1);
void record_failure_context(const char *format, ...) PRINTF_LIKE(1);

/* Visibly false to the analysers, yet callable as a statement with no warning. */
static inline bool
failed(void)
{
	return false;
}

/* Records this thread's failure and yields false.  failure() may be among the arguments. */
#define fail(...) (record_failure(__VA_ARGS__), failed())
/* The same, followed by ": " and the text for errno, which is preserved. */
#define fail_errno(...) (record_failure_errno(__VA_ARGS__), failed())
/* Puts "CONTEXT: " before the recorded failure and yields false. */
#define fail_context(...) (record_failure_context(__VA_ARGS__), failed())

/* The last failure that this thread recorded. */
const char *failure(void);

/* Prints "TOOL: MESSAGE" on standard error, over the progress line if there is one. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Shows a line that the next call or message replaces; nothing unless stderr is a terminal. */
void progress(const char *format, ...) PRINTF_LIKE(1);
void progress_clear(void);

/* These print and exit with status 1. */
_Noreturn void die(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void die_failure(void);

static inline void
must(bool succeeded)
{
	if (!succeeded)
		die_failure();
}
