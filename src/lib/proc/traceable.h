/* Whether we may trace a process, and if not, why. */
#pragma once

#include <sys/types.h>

#include "lib/base/diag.h"

/*
 * Fails unless this is a live (FAILURE_GONE) x86-64 (FAILURE_UNSUPPORTED) process that we may trace
 * (FAILURE_DENIED) and that has no tracer at the moment (FAILURE_BUSY).  It is not touched.
 */
MUST_CHECK bool proc_check_traceable(pid_t pid);

/* The pid of the thread's tracer, or 0. */
pid_t proc_tracer(pid_t tid);

/* Records why ptrace(2) refused a thread with EPERM, as busy, gone or denied, and yields false. */
bool proc_explain_refusal(pid_t pid, pid_t tid);
