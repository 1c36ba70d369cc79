/* The process to sample: one that is running, or a command started for the purpose. */
#pragma once

#include <sys/types.h>

#include "lib/base/diag.h"

/* Checks that we may sample the process.  A thread's id is replaced with that of its process. */
MUST_CHECK bool target_check(pid_t *pid);

/* With `keep_stdout_clean`, what the command prints goes to standard error. */
MUST_CHECK bool target_start(char *const *command, bool keep_stdout_clean, pid_t *ret);

/*
 * Fails if a command that we started has failed.  One that is still running is left to run.
 * `status` is its wait status if that has been collected already, and otherwise 0.
 */
MUST_CHECK bool target_finish(pid_t pid, const char *name, int status);
