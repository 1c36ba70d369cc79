#include "ocolos-loop/service/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/diag.h"

/* As in a shell. */
enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, KILLED_BY = 128 };

static pid_t
start_command(char *const *command, const sigset_t *mask)
{
	const pid_t pid = fork();

	if (pid > 0)
		return pid;
	if (pid == 0) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvp(command[0], command);
	}

	const int error = errno;
	say("cannot run '%s': %s", command[0], strerror(error));
	_exit(error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

/* What the terminal sends reaches the command by itself, but for the hang-up of a session. */
static bool
is_for_command(const siginfo_t *signal)
{
	return signal->si_code != SI_KERNEL ||
	       (signal->si_signo == SIGHUP && getsid(0) == getpid());
}

static _Noreturn void
stand_in(pid_t command, pid_t loop, const sigset_t *signals)
{
	int exit_status = EXIT_FAILURE;

	while (command > 0 || loop > 0) {
		siginfo_t signal;
		int status;

		if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    command > 0 && is_for_command(&signal))
			kill(command, signal.si_signo);
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
			if (pid == loop)
				loop = 0;
			if (pid != command)
				continue;
			command = 0;
			exit_status = WIFEXITED(status) ? WEXITSTATUS(status)
							: KILLED_BY + WTERMSIG(status);
			if (loop > 0)
				kill(loop, SIGTERM);
		}
	}
	_exit(exit_status);
}

/* In a group of its own, the loop does not take a ^C or a reload for a wish that it should end. */
static void
become_loop(pid_t parent, const sigset_t *mask)
{
	setpgid(0, 0);
	signal(SIGTTOU, SIG_IGN);
	signal(SIGTERM, SIG_DFL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
}

pid_t
launch(char *const *command)
{
	const pid_t self = getpid();
	sigset_t signals, usual_mask;

	/* Job control has to stop us along with the command. */
	sigfillset(&signals);
	sigdelset(&signals, SIGTSTP);
	sigdelset(&signals, SIGTTIN);
	sigdelset(&signals, SIGTTOU);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &usual_mask);

	const pid_t started = start_command(command, &usual_mask);
	const pid_t loop = fork();
	if (loop < 0)
		say("'%s' runs without a loop: cannot fork: %s", command[0], strerror(errno));
	if (loop != 0)
		stand_in(started, loop, &signals);
	become_loop(self, &usual_mask);
	return started;
}
