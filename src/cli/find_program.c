#include "cli/find_program.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"

/* Links are not resolved, as perf2fdata knows itself by its name. */
static char *
executable_at(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
		return NULL;
	if (*path == '/')
		return xstrdup(path);

	AUTO_FREE char *here = getcwd(NULL, 0);
	return here ? xasprintf("%s/%s", here, path) : NULL;
}

char *
executable_in(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

	return executable_at(path);
}

char *
executable_on_path(const char *name)
{
	AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");
	char *found = NULL;

	for (char *rest = directories; rest && !found;)
		found = executable_in(strsep(&rest, ":"), name);
	return found;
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

	char *const path = newest ? executable_at(newest) : NULL;
	globfree(&found);
	return path;
}

char *
find_llvm_bolt(const char *setting)
{
	char *found;

	setting = setting ?: getenv("LLVM_BOLT");
	if (setting && *setting) {
		found = strchr(setting, '/') ? executable_at(setting) : executable_on_path(setting);
		if (!found)
			fail_as(FAILURE_MISSING, "cannot run '%s'; correct --bolt or LLVM_BOLT",
				setting);
		return found;
	}
	found = executable_on_path("llvm-bolt") ?: newest_packaged_bolt();
	if (!found)
		fail_as(FAILURE_MISSING,
			"cannot find llvm-bolt; install it, or name it with --bolt or LLVM_BOLT");
	return found;
}
