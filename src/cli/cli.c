#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *help_text = "";

static _Noreturn void
exit_with_usage(void)
{
	const char *const end = strstr(help_text, "\n\n");

	fprintf(stderr, "%.*s\n", (int)(end ? (size_t)(end - help_text) : strlen(help_text)),
		help_text);
	exit(EXIT_USAGE);
}

int
next_option(int argc, char **argv, const char *short_options, const struct option *options,
	    const char *help)
{
	help_text = help;
	argv[0] = program_invocation_short_name;

	const int option = getopt_long(argc, argv, short_options, options, NULL);
	if (option == '?' || option == ':')
		exit_with_usage();
	if (option == OPTION_HELP)
		fputs(help, stdout);
	else if (option == OPTION_VERSION)
		printf("%s (ocolos-tools) %s\n", program_invocation_short_name, OCOLOS_VERSION);
	else
		return option;
	finish_stdout();
	exit(EXIT_SUCCESS);
}

void
usage_error(const char *format, ...)
{
	char message[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	say("%s", message);
	exit_with_usage();
}

static bool
parse_integer(const char *text, int base, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, base);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

uint64_t
integer_argument(const char *option, const char *text, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (!parse_integer(text, 10, &value) || value < least || value > most)
		usage_error("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			    option, least, most, text);
	return value;
}

double
decimal_argument(const char *option, const char *text, double least, double most)
{
	char *end;
	const double value = strtod(text, &end);

	if (end == text || *end || !(value >= least && value <= most))
		usage_error("%s takes a number from %g to %g, not '%s'", option, least, most, text);
	return value;
}

uint64_t
address_argument(const char *option, const char *text)
{
	uint64_t value;

	if (!parse_integer(text, strncasecmp(text, "0x", 2) == 0 ? 16 : 10, &value))
		usage_error("%s takes an address such as 0x401000, not '%s'", option, text);
	return value;
}

void
die_failure(void)
{
	say("%s", failure());
	exit(EXIT_FAILURE);
}

void
finish_stdout(void)
{
	progress_clear();
	if (fflush(stdout) != 0 || ferror(stdout))
		die("cannot write to standard output: %s%s", strerror(errno),
		    errno == ENOSPC ? "; free some space or write elsewhere" : "");
}
