/* `ocolos-loop -- COMMAND`: standing in for a command, as a container's first process may have to.
 */
#pragma once

#include <sys/types.h>

/*
 * Starts the command, and returns its pid in a new process that is to run the loop.  The calling
 * process only passes signals on and reaps orphans, and exits as the command does.  So nothing that
 * befalls the loop reaches the command.
 */
pid_t launch(char *const *command);
