#include "ocolos-loop/run/find_tools.h"

#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"

/* Links are not resolved, as perf2fdata knows itself by its name. */
static char *
program_at(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
		return NULL;
	if (*path == '/')
		return xstrdup(path);

	AUTO_FREE char *here = getcwd(NULL, 0);
	return here ? xasprintf("%s/%s", here, path) : NULL;
}

static char *
program_in(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

	return program_at(path);
}

static char *
program_on_path(const char *name)
{
	AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");
	char *found = NULL;

	for (char *rest = directories; rest && !found;)
		found = program_in(strsep(&rest, ":"), name);
	return found;
}

static char *
sibling(const char *name)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);

	return (self ? program_in(dirname(self), name) : NULL) ?: program_on_path(name);
}

static bool
need_sibling(const char *name, char **ret)
{
	*ret = sibling(name);
	return *ret || fail("cannot find %s beside this program or on PATH; install it", name);
}

static char *
newest_packaged_bolt(void)
{
	const char *newest = NULL;
	glob_t found;

	if (glob("/usr/lib/llvm-[0-9]*/bin/llvm-bolt", 0, NULL, &found) != 0)
		return NULL;
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (!newest || strverscmp(found.gl_pathv[i], newest) > 0)
			newest = found.gl_pathv[i];

	char *const path = newest ? program_at(newest) : NULL;
	globfree(&found);
	return path;
}

static bool
need_bolt(const char *setting, char **ret)
{
	if (setting && *setting) {
		*ret = strchr(setting, '/') ? program_at(setting) : program_on_path(setting);
		return *ret || fail("cannot run '%s'; correct --bolt or LLVM_BOLT", setting);
	}
	*ret = program_on_path("llvm-bolt") ?: newest_packaged_bolt();
	return *ret ||
	       fail("cannot find llvm-bolt; install it, or name it with --bolt or LLVM_BOLT");
}

bool
tools_find(struct tools *tools, const char *bolt)
{
	*tools = (struct tools){.perf = program_on_path("perf"), .lbrsample = sibling("lbrsample")};
	return need_sibling("perf2fdata", &tools->perf2fdata) &&
	       need_sibling("fdatamerge", &tools->fdatamerge) &&
	       need_sibling("fdatadiff", &tools->fdatadiff) &&
	       need_sibling("ocolos-swap", &tools->swap) &&
	       need_bolt(bolt ?: getenv("LLVM_BOLT"), &tools->bolt);
}

void
tools_deinit(struct tools *tools)
{
	free(tools->perf2fdata);
	free(tools->fdatamerge);
	free(tools->fdatadiff);
	free(tools->swap);
	free(tools->bolt);
	free(tools->perf);
	free(tools->lbrsample);
}
