/* While we hold another's thread, whatever keeps us from running keeps it too. */
#pragma once

#include <signal.h>

/* What to restore. */
struct urgency {
	sigset_t signal_mask;
	int policy; /* -1 if it was not changed */
};

/*
 * Gives the calling thread the lowest real-time priority, if it may have it and has no higher, and
 * defers the signals that could suspend or end it.  Those of faults are still delivered.
 */
void urgent_begin(struct urgency *ret);
void urgent_end(const struct urgency *urgency);
