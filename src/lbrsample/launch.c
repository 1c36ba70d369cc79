#include "lbrsample/launch.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/proc/procfs.h"

bool
launch_command(char *const *command, bool keep_stdout_clean, pid_t *ret)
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
launch_finish(pid_t pid, const char *name, int status)
{
	if (waitpid(pid, &status, proc_live_thread(pid) ? WNOHANG : 0) == 0)
		say("'%s' is still running, as process %d", name, pid);
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGINT ||
		       fail("'%s' was ended by a signal: %s", name, strsignal(WTERMSIG(status)));
	return !WEXITSTATUS(status) ||
	       fail("'%s' exited with status %d", name, WEXITSTATUS(status));
}
