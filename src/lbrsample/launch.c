#include "lbrsample/launch.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/proc/procfs.h"

/* ocolos-swap, or another lbrsample, is a tracer for a few milliseconds at a time. */
enum { TRACER_TRIES = 50, TRACER_WAIT_US = 20000 };

bool
target_check(pid_t *pid)
{
	uint64_t process;

	if (proc_status_number(*pid, "Tgid", 0, &process))
		*pid = (pid_t)process;
	if (*pid == getpid())
		return fail("process %d is lbrsample itself", *pid);
	for (int tries = 1; !proc_check_traceable(*pid); tries++) {
		if (tries == TRACER_TRIES || failure_kind() != FAILURE_BUSY)
			return false;
		usleep(TRACER_WAIT_US);
	}
	return true;
}

bool
target_start(char *const *command, bool keep_stdout_clean, pid_t *ret)
{
	posix_spawn_file_actions_t actions;

	/* Were SIGCHLD ignored, the command's exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	posix_spawn_file_actions_init(&actions);
	int error = keep_stdout_clean ? posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO,
									 STDOUT_FILENO)
				      : 0;
	error = error ?: posix_spawnp(ret, command[0], &actions, NULL, command, environ);
	posix_spawn_file_actions_destroy(&actions);
	return !error || fail("cannot run '%s': %s", command[0], strerror(error));
}

bool
target_finish(pid_t pid, const char *name, int status)
{
	if (waitpid(pid, &status, proc_live_thread(pid) ? WNOHANG : 0) == 0)
		say("'%s' is still running, as process %d", name, pid);
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGINT ||
		       fail("'%s' was ended by a signal: %s", name, strsignal(WTERMSIG(status)));
	return !WEXITSTATUS(status) ||
	       fail("'%s' exited with status %d", name, WEXITSTATUS(status));
}
