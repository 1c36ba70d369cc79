/*
 * Other programs, run with no shell between.  A command's messages go to NAME.log in the current
 * directory, and the most telling line of them into the failure.  It is killed, with all that it
 * started, when its time is up or the loop ends.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/vec.h"
#include "ocolos-loop/run/confine.h"

struct command {
	VEC(char *) words;     /* the first is the program's path */
	const char *name;      /* for messages and the log; the program's by default */
	const char *directory; /* where it runs; the current one by default */
	double time_limit;     /* seconds; ten minutes by default */
	int niceness; /* if above 0, it also comes last for the disk and first for the OOM killer */
	bool impatient;   /* it gives up that niceness if it finds no CPU to spare */
	bool must_finish; /* the end of the loop waits for it */
	bool unannounced; /* it is not shown, even when commands are */

	enum confinement confinement;
	/* The words that name its files, which are all of ours that a stranger can reach. */
	const char *inputs[2], *output;
	bool output_may_be_dash; /* and must be for a stranger, as it cannot be replaced by name */
};

#define AUTO_COMMAND AUTO(command_deinit) struct command

/* From now on each command is shown on standard error, quoted for a shell. */
void commands_show(void);
/* Shows a command that the loop carries out by itself. */
void commands_show_own(const char *program, const char *argument);
/* From now on no log is written, as the current directory is not ours. */
void commands_keep_no_logs(void);

#define command_add(command, ...) command_add_all(command, (const char *[]){__VA_ARGS__, NULL})
void command_add_all(struct command *command, const char *const *words);
void command_add_format(struct command *command, const char *format, ...) PRINTF_LIKE(2);
void command_deinit(struct command *command);

/*
 * Fails unless it exits with 0; as FAILURE_MISSING if it could not be started.  Its output, which
 * the caller frees, is logged if not wanted.
 */
MUST_CHECK bool command_run(const struct command *command, char **ret_output);

/* What follows `key` and a blank on the first such line of a tool's output.  Free it. */
char *output_value(const char *output, const char *key);
MUST_CHECK bool output_number(const char *output, const char *key, double *ret);
