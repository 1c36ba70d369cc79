/* A command that is started in order to be sampled. */
#pragma once

#include <sys/types.h>

#include "lib/base/diag.h"

/* With `keep_stdout_clean`, what the command prints goes to standard error. */
MUST_CHECK bool launch_command(char *const *command, bool keep_stdout_clean, pid_t *ret);

/*
 * Fails if a command that we started has failed.  One that is still running is left to run.
 * `status` is its wait status if that has been collected already, and otherwise 0.
 */
MUST_CHECK bool launch_finish(pid_t pid, const char *name, int status);
