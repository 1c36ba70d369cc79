/*
 * Letting go of threads without waking them.  The kernel detaches a thread that has not stopped
 * only when the thread that traces it exits.
 */
#pragma once

#include "lib/base/diag.h"

/*
 * Runs `work` in a thread of its own, which takes over the caller's signals, and passes on its
 * result and its failure.  On return, all that it left attached is free.  Disarm those first.
 */
MUST_CHECK bool tracer_run(bool (*work)(void *context), void *context);
