#include "ocolos-loop/workdir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/trusted_dir.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/profile.h"

/* Processes of one program get NAME, NAME.2 and so on; those of dead ones are used again. */
enum { MOST_PROCESSES = 256, OWNER_ONLY = 0700 };

static int
open_trusted(const char *path)
{
	AUTO(close_fd) int root = open("/", O_PATH | O_CLOEXEC);

	return trusted_dir_open(root, path, OWNER_ONLY);
}

/* A link that the user's own settings name is the user's choice, so it is resolved. */
static char *
state_home(void)
{
	const char *const setting = getenv("XDG_STATE_HOME");
	const struct passwd *const user = getpwuid(geteuid());

	if (setting && *setting == '/')
		return realpath(setting, NULL) ?: xstrdup(setting);

	AUTO_FREE char *home = realpath(getenv("HOME") ?: user ? user->pw_dir : "", NULL);
	if (home)
		return xasprintf("%s/.local/state", home);
	fail("there is no home directory; give --dir");
	return NULL;
}

static char *
numbered_directory(const char *home, const struct target *target, unsigned number)
{
	const char *const name = basename(target->path);

	return number == 1 ? xasprintf("%s/ocolos-loop/%s", home, name)
			   : xasprintf("%s/ocolos-loop/%s.%u", home, name, number);
}

enum claim { CLAIM_FREE, CLAIM_OURS, CLAIM_TAKEN };

static enum claim
claim_on(const char *directory, const struct target *target)
{
	AUTO_FREE char *path = xasprintf("%s/" STATE_FILE, directory);
	struct state state;

	/* Whatever is wrong with it will be reported if it is chosen. */
	if (!state_read(&state, path))
		return CLAIM_FREE;
	if (target_is(target, &state.process))
		return CLAIM_OURS;
	return target_has_live_peer(target, &state.process) ? CLAIM_TAKEN : CLAIM_FREE;
}

/* The directory that already serves the target, else the first that serves no live process. */
static char *
default_directory(const char *home, const struct target *target)
{
	unsigned chosen = 0;

	for (unsigned number = MOST_PROCESSES; number > 0; number--) {
		AUTO_FREE char *path = numbered_directory(home, target, number);
		const enum claim claim = claim_on(path, target);

		if (claim != CLAIM_TAKEN)
			chosen = number;
		if (claim == CLAIM_OURS)
			break;
	}
	if (chosen)
		return numbered_directory(home, target, chosen);
	fail("%d processes of this name have loops already; give --dir", MOST_PROCESSES);
	return NULL;
}

static bool
is_empty(const char *path)
{
	DIR *const directory = opendir(path);
	unsigned entries = 0;

	while (directory && entries <= 2 && readdir(directory))
		entries++;
	if (directory)
		closedir(directory);
	return entries <= 2;
}

static bool
take_directory(struct loop *loop, const char *path)
{
	loop->directory = open_trusted(path);
	if (loop->directory < 0)
		return false;
	if (flock(loop->directory, LOCK_EX | LOCK_NB) != 0)
		return errno == EWOULDBLOCK
			       ? fail("another ocolos-loop is using '%s'; give another --dir", path)
			       : fail_errno("cannot lock '%s'", path);
	commands_show_own("cd", path);
	if (fchdir(loop->directory) != 0)
		return fail_errno("cannot enter '%s'", path);
	if (access(STATE_FILE, F_OK) != 0 && !is_empty("."))
		return fail("'%s' holds other files; give a new or empty directory", path);
	return true;
}

/* Profiles and layouts outlive the process, but not the build. */
static bool
adopt_state(struct loop *loop, const char *path)
{
	AUTO_FREE char *file = xasprintf("%s/" STATE_FILE, path);
	struct state *const state = &loop->state;

	if (!state_read(state, file))
		return false;
	if (target_has_live_peer(&loop->target, &state->process))
		return fail("'%s' serves process %d, which is still running; give another --dir",
			    path, state->process.pid);
	if (fchmod(loop->directory, OWNER_ONLY) != 0)
		return fail_errno("cannot make '%s' private", path);
	if (state->fingerprint != loop->target.fingerprint) {
		profile_forget();
		unlink(KEPT_PROFILE);
		unlink(REJECTED_PROFILE);
		unlink(loop->kept_layout);
	} else if (target_is(&loop->target, &state->process)) {
		return true;
	}
	*state =
		(struct state){.fingerprint = loop->target.fingerprint, .process = loop->target.id};
	return state_write(state);
}

static bool
enter_given(struct loop *loop, const char *given)
{
	AUTO_FREE char *here = *given == '/' ? xstrdup("") : getcwd(NULL, 0);

	if (!here)
		return fail_errno("cannot name the current directory");

	AUTO_FREE char *path = xasprintf("%s%s%s", here, *here ? "/" : "", given);
	return take_directory(loop, path) && adopt_state(loop, path);
}

static bool
enter_default(struct loop *loop)
{
	AUTO_FREE char *home = state_home();

	if (!home)
		return false;

	/* Loops that start together choose in turn. */
	AUTO_FREE char *parent_path = xasprintf("%s/ocolos-loop", home);
	AUTO(close_fd) int parent = open_trusted(parent_path);
	if (parent < 0)
		return false;
	if (flock(parent, LOCK_EX) != 0)
		return fail_errno("cannot lock '%s'", parent_path);

	AUTO_FREE char *path = default_directory(home, &loop->target);
	return path && enter_given(loop, path);
}

bool
workdir_enter(struct loop *loop)
{
	loop->kept_layout = xasprintf("%s.bolt", basename(loop->target.path));
	return loop->options->directory ? enter_given(loop, loop->options->directory)
					: enter_default(loop);
}
