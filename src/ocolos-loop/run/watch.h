/* Waiting, while keeping an eye on the two things that end the loop: the target, and signals. */
#pragma once

#include "lib/base/diag.h"

/* From now on SIGINT, SIGTERM and SIGHUP only ask for the end.  The pidfd stays the caller's. */
MUST_CHECK bool watch_init(int target_pidfd);

/* Why the loop should end, or NULL. */
const char *watch_ending(void);

/* Seconds on the monotonic clock. */
double watch_clock(void);

/* Returns at the deadline, when a child has ended, or when watch_ending() has news. */
void watch_wait(double deadline);

/* Sleeps; fails, as soon as it is known, if the loop should end. */
MUST_CHECK bool watch_rest(double seconds);
