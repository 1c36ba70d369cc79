/* What a process runs, read from its memory and its generation files. */
#pragma once

#include "ocolos-swap/process/process.h"

/* Prints the report on standard output.  It stops no thread. */
MUST_CHECK bool status_print(struct process *process);
