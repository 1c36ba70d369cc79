#include "cli/selector_options.h"

#include <limits.h>
#include <string.h>

void
selector_option(struct selector *selector, int option)
{
	switch (option) {
	case SELECT_CGROUP:
		selector->cgroup = optarg;
		break;
	case SELECT_CHILDREN:
		selector->children = true;
		break;
	case SELECT_EXE:
		selector->exe = optarg;
		break;
	case SELECT_PID:
		selector->pid = (pid_t)integer_argument("--pid", optarg, 1, INT_MAX);
		break;
	case SELECT_UNIT:
		if (!*optarg || strchr(optarg, '/'))
			usage_error("--unit takes a name such as nginx.service, not '%s'", optarg);
		selector->unit = optarg;
		break;
	}
}

void
selector_check(const struct selector *selector, bool has_command)
{
	if (has_command + !!selector->pid + !!selector->unit + !!selector->cgroup +
		    !!selector->exe !=
	    1)
		usage_error("give either --pid or a command, or one of --unit, --cgroup and --exe");
	if (selector->children && !selector->pid && !has_command)
		usage_error("--children goes with --pid or a command");
}
