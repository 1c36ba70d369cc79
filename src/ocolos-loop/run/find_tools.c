#include "ocolos-loop/run/find_tools.h"

#include <libgen.h>
#include <string.h>

#include "cli/find_program.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/watch.h"

enum { OLDEST_BOLT = 19, NEWEST_TRIED_BOLT = 22 };

static char *
sibling(const char *name)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

	return (self ? executable_in(dirname(self), name) : NULL) ?: executable_on_path(name);
}

static bool
need_sibling(const char *name, char **ret)
{
	*ret = sibling(name);
	return *ret || fail("cannot find %s beside this program or on PATH; install it", name);
}

bool
tools_find(struct tools *tools, const char *bolt)
{
	*tools = (struct tools){.perf = executable_on_path("perf"),
				.lbrsample = sibling("lbrsample"),
				.elfrecover = sibling("elfrecover")};
	tools->bolt = find_llvm_bolt(bolt);
	tools->why_no_bolt = tools->bolt ? NULL : xstrdup(failure());
	return need_sibling("perf2fdata", &tools->perf2fdata) &&
	       need_sibling("fdatamerge", &tools->fdatamerge) &&
	       need_sibling("ocolos-swap", &tools->swap);
}

bool
tools_find_swap(struct tools *tools)
{
	*tools = (struct tools){0};
	return need_sibling("ocolos-swap", &tools->swap);
}

/* A stand-in that will not tell its release gets the benefit of the doubt. */
bool
tools_check_bolt(struct tools *tools)
{
	static const char before_release[] = "LLVM version ";
	AUTO_COMMAND command = {.name = "llvm-bolt", .time_limit = 30, .confinement = CONFINED};
	AUTO_FREE char *output = NULL;

	if (!tools->bolt)
		return fail("%s", tools->why_no_bolt);
	command_add(&command, tools->bolt, "--version");
	if (!command_run(&command, &output)) {
		if (failure_kind() == FAILURE_MISSING)
			return fail("%s; correct --bolt or LLVM_BOLT", failure());
		if (!watch_ending())
			say("warning: cannot tell the release of '%s': %s", tools->bolt, failure());
		return true;
	}

	const char *const found = strstr(output, before_release);
	const long release = found ? strtol(found + strlen(before_release), NULL, 10) : 0;
	if (release && release < OLDEST_BOLT)
		return fail_as(
			FAILURE_UNSUPPORTED,
			"'%s' is BOLT %ld, and swapping needs %d or later; install that, and "
			"name it with --bolt or LLVM_BOLT",
			tools->bolt, release, OLDEST_BOLT);
	tools->bolt_release = release;
	if (release > NEWEST_TRIED_BOLT)
		say("warning: '%s' is BOLT %ld, and none after %d has been tried", tools->bolt,
		    release, NEWEST_TRIED_BOLT);
	return true;
}

void
tools_deinit(struct tools *tools)
{
	free(tools->perf2fdata);
	free(tools->fdatamerge);
	free(tools->swap);
	free(tools->bolt);
	free(tools->why_no_bolt);
	free(tools->perf);
	free(tools->lbrsample);
	free(tools->elfrecover);
}
