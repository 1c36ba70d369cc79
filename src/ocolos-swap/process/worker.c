#include "ocolos-swap/process/worker.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/diag.h"
#include "lib/base/file.h"
#include "lib/proc/tracee.h"

static _Noreturn void
follow(pid_t worker)
{
	int status;

	if (waitpid(worker, &status, 0) != worker)
		die("cannot wait for the worker process: %s", strerror(errno));
	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	raise(WTERMSIG(status));
	die("the worker process ended by signal %d", WTERMSIG(status));
}

void
worker_start(void)
{
	const pid_t parent = getpid();
	sigset_t term;

	tracee_prepare();
	const pid_t worker = fork();
	if (worker < 0)
		die("cannot fork: %s", strerror(errno));
	if (worker > 0)
		follow(worker);

	/* Out of reach of the terminal's signals, and of those sent to the process group. */
	setpgid(0, 0);
	signal(SIGTTOU, SIG_IGN);
	signal(SIGTERM, SIG_DFL);
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &term, NULL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		exit(EXIT_FAILURE);
	/* Each sleeping thread takes one. */
	allow_many_descriptors();
}
