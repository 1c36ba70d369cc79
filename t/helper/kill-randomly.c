/*
 * usage: kill-randomly parent|child SEED COMMAND... -- COMMAND...
 *
 * Runs the two commands in turn, and sends SIGKILL to each, or to its child, at a random moment of
 * its run.  It stops when 200 kills have landed, and fails if a command fails unkilled.
 */
#include <sys/prctl.h>
#include <sys/wait.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/proc/procfs.h"
#include "lib/proc/tracee.h"

enum { KILLS = 200 };

/* Now and then a command runs to its end, which shows that it can, and how long it takes. */
enum { UNDISTURBED_EVERY = 11 };

static pid_t
start(char **command)
{
	const pid_t pid = fork();

	if (pid < 0)
		die("cannot fork");
	if (pid > 0)
		return pid;
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	execvp(command[0], command);
	_exit(127);
}

static pid_t
child_of(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/children", pid, pid);
	AUTO(buffer_deinit) struct buffer list = {0};

	must(read_whole_file(path, 4096, &list));
	buffer_put_string(&list, "");
	return (pid_t)strtol((char *)list.data, NULL, 10);
}

/* The parent is stopped meanwhile, so that it cannot reap the child and free its pid. */
static void
kill_child_of(pid_t pid)
{
	siginfo_t info;

	kill(pid, SIGSTOP);
	waitid(P_PID, (id_t)pid, &info, WSTOPPED | WEXITED | WNOWAIT);
	const pid_t child = child_of(pid);
	if (child > 0)
		kill(child, SIGKILL);
	kill(pid, SIGCONT);
}

/* Returns the wait status, once the command's orphans have ended too. */
static int
finish(pid_t pid)
{
	int status;

	waitpid(pid, &status, 0);
	while (wait(NULL) > 0)
		continue;
	return status;
}

int
main(int argc, char **argv)
{
	uint64_t durations[2] = {0};
	int divider = 4;

	while (divider < argc && strcmp(argv[divider], "--") != 0)
		divider++;
	if (divider + 1 >= argc)
		die("usage: kill-randomly parent|child SEED COMMAND... -- COMMAND...");
	argv[divider] = NULL;
	char **const commands[2] = {argv + 3, argv + divider + 1};
	srand48(strtol(argv[2], NULL, 10));
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	for (long run = 0, kills = 0; kills < KILLS; run++) {
		const bool undisturbed = run < 2 || run % UNDISTURBED_EVERY == 0;
		const uint64_t began = clock_now();
		const pid_t pid = start(commands[run % 2]);

		if (!undisturbed) {
			usleep((useconds_t)(drand48() * (double)durations[run % 2] / 1000));
			if (strcmp(argv[1], "child") == 0)
				kill_child_of(pid);
			else
				kill(pid, SIGKILL);
		}
		const int status = finish(pid);
		if (undisturbed)
			durations[run % 2] = clock_now() - began;
		if (!undisturbed && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
			kills++;
		else if (status)
			die("run %ld failed with wait status %#x", run, (unsigned)status);
	}
	return EXIT_SUCCESS;
}
