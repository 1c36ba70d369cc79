#include "ocolos-loop/workdir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/trusted_dir.h"
#include "lib/proc/executable.h"
#include "ocolos-loop/run/command.h"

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

/* Who wants a directory. */
struct claimant {
	struct process_id id;
	char *name;
};

static void
claimant_deinit(struct claimant *claimant)
{
	free(claimant->name);
}

/* A service's processes come and go, so there the loop claims the directory for itself. */
static bool
claimant_init(struct claimant *claimant, const struct options *options,
	      const struct service *service)
{
	const struct selector *const selector = &service->selector;
	const char *const given =
		options->command ? options->command[0]
				 : selector->unit ?: selector->cgroup ?: selector->exe;
	AUTO_FREE char *path = given ? xstrdup(given) : proc_executable_path(selector->pid);
	const bool is_alone = serves_one_process(options);

	if (!path)
		return false;
	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	claimant->name = xasprintf("%s%s", is_alone ? "" : "service-", basename(path));
	return process_id_init(&claimant->id, is_alone ? selector->pid : getpid());
}

static bool
is_live_rival(const struct claimant *claimant, const struct process_id *id)
{
	return !process_ids_equal(&claimant->id, id) && strcmp(id->boot, claimant->id.boot) == 0 &&
	       proc_is_alive(id->pid, id->start_time);
}

static char *
numbered_directory(const char *home, const struct claimant *claimant, unsigned number)
{
	return number == 1 ? xasprintf("%s/ocolos-loop/%s", home, claimant->name)
			   : xasprintf("%s/ocolos-loop/%s.%u", home, claimant->name, number);
}

enum claim { CLAIM_FREE, CLAIM_OURS, CLAIM_TAKEN };

static enum claim
claim_on(const char *directory, const struct claimant *claimant)
{
	AUTO_FREE char *path = xasprintf("%s/" STATE_FILE, directory);
	struct state state;

	/* Whatever is wrong with it will be reported if it is chosen. */
	if (!state_read(&state, path))
		return CLAIM_FREE;
	if (process_ids_equal(&claimant->id, &state.process))
		return CLAIM_OURS;
	return is_live_rival(claimant, &state.process) ? CLAIM_TAKEN : CLAIM_FREE;
}

/* The directory that the claimant already has, else the first that serves no live process. */
static char *
default_directory(const char *home, const struct claimant *claimant)
{
	unsigned chosen = 0;

	for (unsigned number = MOST_PROCESSES; number > 0; number--) {
		AUTO_FREE char *path = numbered_directory(home, claimant, number);
		const enum claim claim = claim_on(path, claimant);

		if (claim != CLAIM_TAKEN)
			chosen = number;
		if (claim == CLAIM_OURS)
			break;
	}
	if (chosen)
		return numbered_directory(home, claimant, chosen);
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
take_directory(struct workdir *workdir, const char *path)
{
	workdir->fd = open_trusted(path);
	if (workdir->fd < 0)
		return false;
	if (flock(workdir->fd, LOCK_EX | LOCK_NB) != 0)
		return errno == EWOULDBLOCK
			       ? fail("another ocolos-loop is using '%s'; give another --dir", path)
			       : fail_errno("cannot lock '%s'", path);
	commands_show_own("cd", path);
	if (fchdir(workdir->fd) != 0)
		return fail_errno("cannot enter '%s'", path);
	if (access(STATE_FILE, F_OK) != 0 && !is_empty("."))
		return fail("'%s' holds other files; give a new or empty directory", path);
	return true;
}

/* Profiles and layouts outlive the process, and a service's trial outlives its loop. */
static bool
adopt_state(struct workdir *workdir, const char *path, const struct claimant *claimant)
{
	AUTO_FREE char *file = xasprintf("%s/" STATE_FILE, path);
	struct state *const state = &workdir->state;

	if (!state_read(state, file))
		return false;
	if (is_live_rival(claimant, &state->process))
		return fail("'%s' serves process %d, which is still running; give another --dir",
			    path, state->process.pid);
	if (fchmod(workdir->fd, OWNER_ONLY) != 0)
		return fail_errno("cannot make '%s' private", path);
	workdir->saved = *state;
	if (!process_ids_equal(&claimant->id, &state->process))
		*state = (struct state){state->fingerprint, claimant->id,
					.on_trial = state->on_trial};
	return workdir_save(workdir);
}

static bool
enter_given(struct workdir *workdir, const char *given, const struct claimant *claimant)
{
	AUTO_FREE char *here = *given == '/' ? xstrdup("") : getcwd(NULL, 0);

	if (!here)
		return fail_errno("cannot name the current directory");

	AUTO_FREE char *path = xasprintf("%s%s%s", here, *here ? "/" : "", given);
	return take_directory(workdir, path) && adopt_state(workdir, path, claimant);
}

static bool
enter_default(struct workdir *workdir, const struct claimant *claimant)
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

	AUTO_FREE char *path = default_directory(home, claimant);
	return path && enter_given(workdir, path, claimant);
}

bool
workdir_enter(struct workdir *workdir, const struct options *options, const struct service *service)
{
	AUTO(claimant_deinit) struct claimant claimant = {0};

	return claimant_init(&claimant, options, service) &&
	       (options->directory ? enter_given(workdir, options->directory, &claimant)
				   : enter_default(workdir, &claimant));
}

bool
workdir_save(struct workdir *workdir)
{
	const struct state *const now = &workdir->state, *const saved = &workdir->saved;

	if (now->fingerprint == saved->fingerprint && now->round == saved->round &&
	    now->generation == saved->generation && now->on_trial == saved->on_trial &&
	    process_ids_equal(&now->process, &saved->process))
		return true;
	if (!state_write(now))
		return false;
	workdir->saved = *now;
	return true;
}
