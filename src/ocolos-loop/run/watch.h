/* Waiting, while keeping an eye on the service and on what ends the loop. */
#pragma once

#include "lib/base/diag.h"

/* From now on SIGINT, SIGTERM and SIGHUP only ask for the end. */
MUST_CHECK bool watch_init(void);

/* Asks for the end too.  The reason must last. */
void watch_end(const char *reason);

/*
 * Has `tick` called a few times a second from within every wait, until the loop should end.  It
 * may wait in its turn, and is then called again.
 */
void watch_on_tick(void (*tick)(void *context), void *context);

/* Why the loop should end, or NULL. */
const char *watch_ending(void);

/* Seconds on the monotonic clock. */
double watch_clock(void);

/* Returns at the deadline, after a tick, when a child has ended, or when watch_ending() has news.
 */
void watch_wait(double deadline);

/* Sleeps; fails, as soon as it is known, if the loop should end. */
MUST_CHECK bool watch_rest(double seconds);
