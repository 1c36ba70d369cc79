/* What a workload tells an experiment about itself: how much it has done, and when it stood still.
 */
#ifndef PROBE_H
#define PROBE_H

#include <stdatomic.h>
#include <stdint.h>

/*
 * Returns a counter, at zero, that lives in the first eight bytes of the file at path.
 * "od -An -tu8 -N8 FILE" reads it without disturbing the workload.  Exits on failure.
 */
_Atomic uint64_t *probe_counter(const char *path);

/*
 * Starts a thread that wakes every 200 us and prints "stall MILLISECONDS" on standard output
 * whenever half a millisecond or more went by between two wakings.  The thread takes real-time
 * priority if it may; otherwise waiting for a CPU counts as a stall too.  Exits on failure.
 */
void probe_watch_stalls(void);

#endif
