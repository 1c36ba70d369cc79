/* The options that choose a service. */
#pragma once

#include "cli/cli.h"
#include "lib/proc/service.h"

/* Well clear of a tool's own. */
enum {
	SELECT_CGROUP = OPTION_FIRST + 200,
	SELECT_CHILDREN,
	SELECT_EXE,
	SELECT_PID,
	SELECT_UNIT,
};

/* clang-format off */
#define SELECTOR_OPTIONS \
	{"cgroup", required_argument, NULL, SELECT_CGROUP}, \
	{"children", no_argument, NULL, SELECT_CHILDREN}, \
	{"exe", required_argument, NULL, SELECT_EXE}, \
	{"pid", required_argument, NULL, SELECT_PID}, \
	{"unit", required_argument, NULL, SELECT_UNIT}

#define SELECTOR_USAGE \
	"(--pid PID [--children] | --unit NAME | --cgroup DIR | --exe FILE | -- COMMAND ...)"

#define SELECTOR_HELP \
	"  --pid PID           this process\n" \
	"  --children          with its descendants, present and future\n" \
	"  --unit NAME         the processes of this systemd unit\n" \
	"  --cgroup DIR        the processes of this control group, and of those below it\n" \
	"  --exe FILE          the processes that run this file, or ran it before an upgrade\n"
/* clang-format on */

/* Takes an option from next_option(), with optarg.  Others than the above are ignored. */
void selector_option(struct selector *selector, int option);

/* Ends in usage_error() unless one way was chosen.  A command takes the place of --pid. */
void selector_check(const struct selector *selector, bool has_command);
