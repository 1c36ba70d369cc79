/*
 * Shows what the loop is busy with.  A terminal gets a line with the elapsed time that rewrites
 * itself.  Elsewhere a long phase gets a message, or a "progress" event, every 20 seconds.
 */
#pragma once

#include "lib/base/diag.h"

/* Ends the last phase.  `seconds` is how long the new one should take, or 0 if nobody knows. */
void phase_begin(double seconds, const char *format, ...) PRINTF_LIKE(2);
/* Sets the text that follows the time, such as a result so far. */
void phase_note(const char *format, ...) PRINTF_LIKE(1);
/* The loop rests, and may be silent. */
void phase_end(void);

/* Call this a few times a second while waiting. */
void phase_tick(void);
