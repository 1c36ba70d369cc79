#include "ocolos-swap/process/worker.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/diag.h"
#include "lib/proc/tracee.h"

static sigset_t usual_mask;
static int usual_policy;
static struct sched_param usual_priority;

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
	sigprocmask(SIG_SETMASK, NULL, &usual_mask);
	sigdelset(&usual_mask, SIGTERM);
	sigprocmask(SIG_SETMASK, &usual_mask, NULL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		exit(EXIT_FAILURE);
	usual_policy = sched_getscheduler(0);
	sched_getparam(0, &usual_priority);
}

void
worker_begin_critical(void)
{
	const struct sched_param lowest = {.sched_priority = 1};
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (!usual_priority.sched_priority)
		sched_setscheduler(0, SCHED_FIFO, &lowest);
}

void
worker_end_critical(void)
{
	sched_setscheduler(0, usual_policy, &usual_priority);
	sigprocmask(SIG_SETMASK, &usual_mask, NULL);
}
