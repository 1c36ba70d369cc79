#include "ocolos-loop/run/command.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/proc/procfs.h"
#include "ocolos-loop/run/files.h"
#include "ocolos-loop/run/watch.h"

enum {
	DEFAULT_TIME_LIMIT = 600,
	MAX_OUTPUT = 16 << 20,
	CANNOT_RUN = 127,
	IOPRIO_OF_PROCESS = 1,
	IOPRIO_LOWEST_BEST_EFFORT = 2 << 13 | 7,
};

/* A command starves if it wants a CPU, yet got less than this share of one in the last second. */
static const double STARVING_SHARE = 0.25;

struct child {
	const struct command *command;
	int niceness;
	int stdout_file, log, output_file; /* -1 for none */
	pid_t pid;
	int status;
	double looked_at, cpu_then; /* when we last asked whether it starves */
};

static bool showing, logless;

void
command_add_all(struct command *command, const char *const *words)
{
	for (; *words; words++)
		vec_push(&command->words, xstrdup(*words));
}

void
command_add_format(struct command *command, const char *format, ...)
{
	va_list arguments;
	char *word;

	va_start(arguments, format);
	if (vasprintf(&word, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);
	vec_push(&command->words, word);
}

void
command_deinit(struct command *command)
{
	vec_for_each (word, &command->words)
		free(*word);
	vec_deinit(&command->words);
}

static const char *
name_of(const struct command *command)
{
	return command->name ?: basename(command->words.items[0]);
}

static double
time_limit_of(const struct command *command)
{
	return command->time_limit > 0 ? command->time_limit : DEFAULT_TIME_LIMIT;
}

void
commands_show(void)
{
	showing = true;
}

void
commands_keep_no_logs(void)
{
	logless = true;
}

static void
show_word(const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_";

	if (*word && !word[strspn(word, plain)]) {
		fprintf(stderr, " %s", word);
		return;
	}
	fputs(" '", stderr);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", stderr);
		else
			fputc(*word, stderr);
	fputc('\'', stderr);
}

void
commands_show_own(const char *program, const char *argument)
{
	if (!showing)
		return;
	fprintf(stderr, "+ %s", program);
	show_word(argument);
	fputc('\n', stderr);
}

static void
show(const struct command *command)
{
	if (!showing || command->unannounced)
		return;
	fputc('+', stderr);
	vec_for_each (word, &command->words)
		show_word(*word);
	fputc('\n', stderr);
}

/* Each of these is a courtesy to the target, so none that is refused stops the command. */
static void
humble_self(int niceness)
{
	AUTO(close_fd) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	(void)!write_all(score, "1000", 4);
	(void)!nice(niceness);
	syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, IOPRIO_LOWEST_BEST_EFFORT);
}

/* The word as a stranger needs it.  An input may be readable by all: its directory is not. */
static char *
lend(const struct child *child, char *word)
{
	const struct command *const command = child->command;
	int fd = -1;

	if (command->output && strcmp(word, command->output) == 0) {
		if (command->output_may_be_dash && dup2(child->output_file, STDOUT_FILENO) >= 0)
			return "-";
		fd = dup(child->output_file);
	}
	for (size_t i = 0; i < ARRAY_SIZE(command->inputs); i++)
		if (command->inputs[i] && strcmp(word, command->inputs[i]) == 0 &&
		    chmod(word, 0644) == 0)
			fd = open(word, O_RDONLY);
	return fd < 0 ? word : xasprintf("/proc/self/fd/%d", fd);
}

static _Noreturn void
become(const struct child *child, pid_t parent)
{
	const struct command *const command = child->command;
	char **const argv = xcalloc(command->words.count + 1, sizeof(*argv));
	const char *const path = command->words.items[0];
	/* Once confined, we may have no way to the program but this. */
	const int program = command->confinement == UNCONFINED ? -1 : open(path, O_PATH);
	sigset_t none;

	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(child->stdout_file < 0 ? child->log : child->stdout_file, STDOUT_FILENO);
	dup2(child->log, STDERR_FILENO);
	if (command->niceness > 0)
		humble_self(child->niceness);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (size_t i = 0; i < command->words.count; i++)
		argv[i] = command->confinement == CONFINED_AS_STRANGER
				  ? lend(child, command->words.items[i])
				  : command->words.items[i];

	/* In a group of its own, it is out of reach of ^C and can be killed with its children. */
	if (setpgid(0, 0) == 0 && confine_self(command->confinement) &&
	    (command->must_finish ||
	     (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)) &&
	    (!command->directory || chdir(command->directory) == 0) && execv(path, argv) != 0 &&
	    errno == EACCES && program >= 0)
		fexecve(program, argv, environ);
	fprintf(stderr, "cannot run '%s': %s\n", path, strerror(errno));
	_exit(CANNOT_RUN);
}

/* Until it has made its group, it has no children either. */
static void
kill_and_reap(struct child *child)
{
	kill(child->pid, SIGKILL);
	kill(-child->pid, SIGKILL);
	waitpid(child->pid, &child->status, 0);
}

static bool
start(struct child *child)
{
	const pid_t parent = getpid();

	child->looked_at = watch_clock();
	child->cpu_then = 0;
	child->pid = fork();
	if (child->pid == 0)
		become(child, parent);
	return child->pid > 0 || fail_errno("cannot start %s", name_of(child->command));
}

static bool
wants_cpu(pid_t pid)
{
	AUTO_FREE struct thread_ids threads = {0};
	struct proc_stat stat;

	if (proc_list_threads(pid, &threads))
		vec_for_each (tid, &threads)
			if (proc_read_stat(pid, *tid, &stat) && stat.state == 'R')
				return true;
	return false;
}

static bool
is_starving(struct child *child)
{
	const double elapsed = watch_clock() - child->looked_at;
	uint64_t nanoseconds;

	if (elapsed < 1 || !proc_cpu_time(child->pid, &nanoseconds))
		return false;

	const double used = (double)nanoseconds / SECOND - child->cpu_then;
	child->looked_at += elapsed;
	child->cpu_then += used;
	return used < STARVING_SHARE * elapsed && wants_cpu(child->pid);
}

/* Raising a priority takes a privilege.  Without it we start again, which loses little. */
static bool
give_up_niceness(struct child *child)
{
	child->niceness = 0;
	if (setpriority(PRIO_PGRP, (id_t)child->pid, getpriority(PRIO_PROCESS, 0)) == 0)
		return true;
	kill_and_reap(child);
	return start(child);
}

/* BOLT follows its error with a stack dump; other tools end with theirs. */
static char *
telling_line(int log)
{
	FILE *const stream = lseek(log, 0, SEEK_SET) == 0 ? fdopen(dup(log), "r") : NULL;
	char line[512], telling[sizeof(line)] = "";

	while (stream && fgets(line, sizeof(line), stream) && !strstr(telling, "ERROR")) {
		line[strcspn(line, "\r\n")] = '\0';
		if (*line)
			memcpy(telling, line, sizeof(line));
	}
	if (stream)
		fclose(stream);
	return xstrdup(telling);
}

static bool
explain_status(const struct child *child)
{
	const char *const name = name_of(child->command);
	AUTO_FREE char *line = telling_line(child->log);
	const size_t length = strlen(name);

	if (WIFSIGNALED(child->status))
		return fail("%s died of signal %d (%s); see %s.log", name, WTERMSIG(child->status),
			    strsignal(WTERMSIG(child->status)), name);

	const int status = WEXITSTATUS(child->status);
	const enum failure_kind kind = status == CANNOT_RUN ? FAILURE_MISSING : FAILURE_OTHER;
	if (!*line)
		return fail_as(kind, "%s exited with status %d", name, status);
	if (strncmp(line, name, length) == 0 && line[length] == ':')
		return fail_as(kind, "%s", line);
	return fail_as(kind, "%s: %s", name, line);
}

static bool
finish(struct child *child)
{
	const struct command *const command = child->command;
	const double deadline = watch_clock() + time_limit_of(command);

	for (;;) {
		/* This consumes SIGCHLD, so it must come before the look at the child. */
		const char *const ending = watch_ending();

		if (waitpid(child->pid, &child->status, WNOHANG) != 0)
			return child->status == 0 || explain_status(child);
		if (ending && !command->must_finish) {
			kill_and_reap(child);
			return fail("%s", ending);
		}
		if (watch_clock() >= deadline) {
			kill_and_reap(child);
			return fail("%s was stopped after %g seconds", name_of(command),
				    time_limit_of(command));
		}
		if (command->impatient && child->niceness && is_starving(child) &&
		    !give_up_niceness(child))
			return false;
		watch_wait(deadline);
	}
}

/* Unlike a pipe it needs no reader meanwhile, and the seal stops a command that babbles. */
static bool
open_capture(int *ret)
{
	*ret = (int)syscall(SYS_memfd_create, "output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	return (*ret >= 0 && ftruncate(*ret, MAX_OUTPUT) == 0 &&
		fcntl(*ret, F_ADD_SEALS, F_SEAL_GROW) == 0) ||
	       fail_errno("cannot keep a command's output");
}

static bool
read_capture(int fd, char **ret)
{
	const off_t size = lseek(fd, 0, SEEK_CUR);

	if (size < 0)
		return fail_errno("cannot read a command's output");
	*ret = xcalloc((size_t)size + 1, 1);
	return pread(fd, *ret, (size_t)size, 0) == size ||
	       fail_errno("cannot read a command's output");
}

/* Each run gets a new file, since another run of the same tool may be under way. */
static bool
open_log(const struct command *command, int *ret)
{
	AUTO_FREE char *path = xasprintf("%s.log", name_of(command));

	if (logless)
		return open_capture(ret);
	unlink(path);
	*ret = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return *ret >= 0 || fail_errno("cannot open '%s'", path);
}

static void
child_deinit(struct child *child)
{
	close_fd(&child->stdout_file);
	close_fd(&child->log);
	close_fd(&child->output_file);
}

bool
command_run(const struct command *command, char **ret_output)
{
	const bool lends_output = command->confinement == CONFINED_AS_STRANGER && command->output;
	AUTO(child_deinit) struct child child = {command, command->niceness, -1, -1, -1};

	if (!open_log(command, &child.log) || (ret_output && !open_capture(&child.stdout_file)) ||
	    (lends_output && (child.output_file = confine_create_output()) < 0))
		return false;
	show(command);
	/* What a stranger wrote is copied, as it may have left a process that goes on writing. */
	return start(&child) && finish(&child) &&
	       (!lends_output || file_copy(child.output_file, command->output)) &&
	       (!ret_output || read_capture(child.stdout_file, ret_output));
}

char *
output_value(const char *output, const char *key)
{
	const size_t length = strlen(key);

	for (const char *line = output; *line; line += strspn(line, "\n")) {
		const size_t line_length = strcspn(line, "\n");

		if (strncmp(line, key, length) == 0 && line[length] == ' ')
			return xstrndup(line + length + 1, line_length - length - 1);
		line += line_length;
	}
	fail("no line '%s' in its output", key);
	return NULL;
}

bool
output_number(const char *output, const char *key, double *ret)
{
	AUTO_FREE char *value = output_value(output, key);
	char *end = value;

	if (value)
		*ret = strtod(value, &end);
	return (end > value && isfinite(*ret)) || fail("no line '%s NUMBER' in its output", key);
}
