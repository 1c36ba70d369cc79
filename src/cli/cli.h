/* What the tools' command lines have in common, and the ways in which a tool ends. */
#pragma once

#include <getopt.h>
#include <stdint.h>

#include "lib/base/diag.h"

/* A tool numbers its long options from OPTION_FIRST and ends their array with COMMON_OPTIONS. */
enum { OPTION_HELP = 256, OPTION_VERSION, OPTION_FIRST };

/* clang-format off */
#define COMMON_OPTIONS \
	{"help", no_argument, NULL, OPTION_HELP}, \
	{"version", no_argument, NULL, OPTION_VERSION}, \
	{0}
/* clang-format on */

/*
 * getopt_long() that deals with --help, --version and unknown options itself.  `help` is the
 * usage, an empty line, and then the description of the options.
 */
int next_option(int argc, char **argv, const char *short_options, const struct option *options,
		const char *help);

/* Prints the message and the usage given to next_option(), and exits with status 2. */
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

/* These parse an option's argument, or end in usage_error().  The bounds are inclusive. */
uint64_t integer_argument(const char *option, const char *text, uint64_t least, uint64_t most);
double decimal_argument(const char *option, const char *text, double least, double most);
/* Hexadecimal after 0x, else decimal. */
uint64_t address_argument(const char *option, const char *text);

/* Flushes standard output and dies if any write to it failed.  Call it last in main(). */
void finish_stdout(void);

/* These print and exit with status 1. */
_Noreturn void die_failure(void);
#define die(...) (record_failure(FAILURE_OTHER, __VA_ARGS__), die_failure())

static inline void
must(bool succeeded)
{
	if (!succeeded)
		die_failure();
}
