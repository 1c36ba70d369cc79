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
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/file.h"
#include "lib/base/output.h"
#include "ocolos-loop/run/watch.h"

enum {
	DEFAULT_TIME_LIMIT = 600,
	MAX_OUTPUT = 16 << 20,
	CANNOT_RUN = 127,
	IOPRIO_OF_PROCESS = 1,
	IOPRIO_LOWEST_BEST_EFFORT = 2 << 13 | 7,
};

struct child {
	const struct command *command;
	pid_t pid;
	double deadline;
	int status;
};

static bool showing;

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
		die("out of memory");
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
show(const struct command *command, const char *before, const char *after)
{
	if (!showing || command->unannounced)
		return;
	fputs(before, stderr);
	vec_for_each (word, &command->words)
		show_word(*word);
	fputs(after, stderr);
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

static _Noreturn void
become(const struct command *command, const int streams[3], pid_t parent)
{
	char **const argv = xcalloc(command->words.count + 1, sizeof(*argv));
	sigset_t none;

	/* In a group of its own, it is out of reach of ^C and can be killed with its children. */
	setpgid(0, 0);
	if (!command->must_finish && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
		_exit(CANNOT_RUN);
	if (command->niceness > 0)
		humble_self(command->niceness);
	for (int fd = 0; fd < 3; fd++)
		dup2(streams[fd], fd);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	memcpy(argv, command->words.items, command->words.count * sizeof(*argv));
	if (!command->directory || chdir(command->directory) == 0)
		execv(argv[0], argv);
	fprintf(stderr, "cannot run '%s': %s\n", argv[0], strerror(errno));
	_exit(CANNOT_RUN);
}

/* A negative `input` is empty, and a negative `output` is the log. */
static bool
start(struct child *child, const struct command *command, int input, int output)
{
	AUTO_FREE char *log_name = xasprintf("%s.log", name_of(command));
	AUTO(close_fd) int empty = open("/dev/null", O_RDONLY | O_CLOEXEC);
	AUTO(close_fd)
	int log = open(log_name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	const int streams[] = {input < 0 ? empty : input, output < 0 ? log : output, log};
	const pid_t parent = getpid();

	if (empty < 0 || log < 0)
		return fail_errno("cannot open '%s'", empty < 0 ? "/dev/null" : log_name);
	*child = (struct child){command, fork(), watch_clock() + time_limit_of(command), 0};
	if (child->pid < 0)
		return fail_errno("cannot start %s", name_of(command));
	if (child->pid == 0)
		become(command, streams, parent);
	/* The group must exist before either process goes on. */
	setpgid(child->pid, child->pid);
	return true;
}

static void
kill_and_reap(struct child *child)
{
	kill(-child->pid, SIGKILL);
	waitpid(child->pid, &child->status, 0);
}

/* BOLT follows its error with a stack dump; other tools end with theirs. */
static char *
telling_line(const char *log_name)
{
	FILE *const log = fopen(log_name, "re");
	char line[512], telling[sizeof(line)] = "";

	while (log && fgets(line, sizeof(line), log) && !strstr(telling, "ERROR")) {
		line[strcspn(line, "\r\n")] = '\0';
		if (*line)
			memcpy(telling, line, sizeof(line));
	}
	if (log)
		fclose(log);
	return xstrdup(telling);
}

static bool
explain_status(const struct child *child)
{
	const char *const name = name_of(child->command);
	AUTO_FREE char *log_name = xasprintf("%s.log", name);
	AUTO_FREE char *line = telling_line(log_name);
	const size_t length = strlen(name);

	if (WIFSIGNALED(child->status))
		return fail("%s died of signal %d (%s); see %s", name, WTERMSIG(child->status),
			    strsignal(WTERMSIG(child->status)), log_name);
	if (!*line)
		return fail("%s exited with status %d", name, WEXITSTATUS(child->status));
	if (strncmp(line, name, length) == 0 && line[length] == ':')
		return fail("%s", line);
	return fail("%s: %s", name, line);
}

static bool
finish(struct child *child)
{
	for (;;) {
		/* This consumes SIGCHLD, so it must come before the look at the child. */
		const char *const ending = watch_ending();

		if (waitpid(child->pid, &child->status, WNOHANG) != 0)
			return child->status == 0 || explain_status(child);
		if (ending && !child->command->must_finish) {
			kill_and_reap(child);
			return fail("%s", ending);
		}
		if (watch_clock() >= child->deadline) {
			kill_and_reap(child);
			return fail("%s was stopped after %g seconds", name_of(child->command),
				    time_limit_of(child->command));
		}
		watch_wait(child->deadline);
	}
}

/* Unlike a pipe it needs no reader meanwhile, and the seal stops a command that babbles. */
static int
open_capture(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 &&
	    (ftruncate(fd, MAX_OUTPUT) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) != 0)) {
		close_fd(&fd);
		return -1;
	}
	return fd;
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

bool
command_run(const struct command *command, char **ret_output)
{
	AUTO(close_fd) int capture = ret_output ? open_capture() : -1;
	struct child child;

	if (ret_output && capture < 0)
		return fail_errno("cannot keep the output of %s", name_of(command));
	show(command, "+", "\n");
	return start(&child, command, -1, capture) && finish(&child) &&
	       (!ret_output || read_capture(capture, ret_output));
}

bool
command_pipe(const struct command *producer, const struct command *consumer,
	     bool *ret_consumer_failed)
{
	struct child first, second;
	int ends[2];

	*ret_consumer_failed = false;
	show(producer, "+", " |");
	show(consumer, "", "\n");
	if (pipe2(ends, O_CLOEXEC) != 0)
		return fail_errno("cannot make a pipe");
	const bool consuming = start(&second, consumer, ends[0], -1);
	const bool producing = consuming && start(&first, producer, -1, ends[1]);
	close(ends[0]);
	close(ends[1]);
	if (!producing) {
		if (consuming)
			kill_and_reap(&second);
		return false;
	}

	const bool produced = finish(&first);
	AUTO_FREE char *producer_failure = xstrdup(failure());
	if (finish(&second))
		return produced || fail("%s", producer_failure);
	/* A producer whose reader went away is only the second victim. */
	if (!produced && !strstr(producer_failure, strsignal(SIGPIPE)))
		return fail("%s", producer_failure);
	*ret_consumer_failed = produced;
	return false;
}

bool
output_number(const char *output, const char *key, double *ret)
{
	const size_t length = strlen(key);

	for (const char *line = output; *line; line += strspn(line, "\n")) {
		if (strncmp(line, key, length) == 0 && line[length] == ' ') {
			char *end;

			*ret = strtod(line + length, &end);
			if (end > line + length && isfinite(*ret))
				return true;
		}
		line += strcspn(line, "\n");
	}
	return fail("no line '%s NUMBER' in its output", key);
}
