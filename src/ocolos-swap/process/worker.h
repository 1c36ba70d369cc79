/*
 * Keeps our own fate from reaching the target.
 *
 * Stopping a thread makes epoll_wait(2) and its like fail with EINTR until the tracer repairs the
 * result, and a tracer that is suspended or waits for a CPU leaves threads stopped.  So the work
 * is done in a child process, which ends with its parent, but not while it holds a thread.
 */
#pragma once

/* Returns in the child.  The parent waits for it and ends as it did. */
void worker_start(void);

/* Between these, signals wait, and the worker has real-time priority if it may. */
void worker_begin_critical(void);
void worker_end_critical(void);
