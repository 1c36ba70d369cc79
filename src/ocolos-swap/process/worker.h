/*
 * Keeps our own fate from reaching the target.
 *
 * Stopping a thread makes epoll_wait(2) and its like fail with EINTR until the tracer repairs the
 * result, and a tracer that is suspended leaves threads stopped.  So the work
 * is done in a child process, which ends with its parent, but not while it holds a thread.
 */
#pragma once

/* Returns in the child.  The parent waits for it and ends as it did. */
void worker_start(void);
