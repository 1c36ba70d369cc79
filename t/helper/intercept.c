/*
 * usage: intercept PID
 *
 * Attaches to a process and sends it SIGTERM, which stops it for the tracer's verdict.  The second
 * ptrace request is the first after tracee_wait() has seen that stop.
 */
#include <sys/wait.h>

#include <signal.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "lib/base/diag.h"
#include "lib/proc/tracee.h"

int
main(int argc, char **argv)
{
	const pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	struct tracee tracee;
	siginfo_t info;

	tracee_prepare();
	if (pid <= 0 || tracee_seize(&tracee, pid) != 0 || kill(pid, SIGTERM) != 0 ||
	    waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOWAIT | __WALL) != 0)
		die("cannot intercept a signal; usage: intercept PID");
	tracee_wait(&tracee, 0);
	return EXIT_SUCCESS;
}
