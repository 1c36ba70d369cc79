/*
 * Messages and failures.
 *
 * A function that can fail returns false (or NULL) after recording why with fail().  Callers add
 * what they know with fail_context(), and main() prints the result.  Messages
 * start in lower case, have no full stop, and give the cause and then the cure.
 */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))

enum { EXIT_USAGE = 2 };

/* What a caller may branch on.  The message is for people only. */
enum failure_kind {
	FAILURE_OTHER,
	FAILURE_MISSING,     /* no such file */
	FAILURE_GONE,        /* the process or thread has exited, or runs another program */
	FAILURE_BUSY,        /* somebody else has it for now, so a later try may succeed */
	FAILURE_DENIED,      /* we lack the right */
	FAILURE_EMPTY,       /* the input is sound, but holds nothing to work on */
	FAILURE_UNSUPPORTED, /* this system or this kind of file cannot do it */
};

void record_failure(enum failure_kind kind, const char *format, ...) PRINTF_LIKE(2);
void record_failure_errno(const char *format, ...) PRINTF_LIKE(1);
void record_failure_context(const char *format, ...) PRINTF_LIKE(1);

/* Visibly false to the analysers, yet callable as a statement with no warning. */
static inline bool
failed(void)
{
	return false;
}

/* Records this thread's failure and yields false.  failure() may be among the arguments. */
#define fail_as(kind, ...) (record_failure(kind, __VA_ARGS__), failed())
#define fail(...) fail_as(FAILURE_OTHER, __VA_ARGS__)
/* The same, followed by ": " and the text for errno, which is preserved and sets the kind. */
#define fail_errno(...) (record_failure_errno(__VA_ARGS__), failed())
/* Puts "CONTEXT: " before the recorded failure, which keeps its kind, and yields false. */
#define fail_context(...) (record_failure_context(__VA_ARGS__), failed())

/* The last failure that this thread recorded. */
const char *failure(void);
enum failure_kind failure_kind(void);

/* Prints "TOOL: MESSAGE" on standard error, over the progress line if there is one. */
void say(const char *format, ...) PRINTF_LIKE(1);

/* Shows a line that the next call or message replaces; nothing unless stderr is a terminal. */
void progress(const char *format, ...) PRINTF_LIKE(1);
void progress_clear(void);
