/* What a workload tells an experiment about itself: how much it has done. */
#ifndef PROBE_H
#define PROBE_H

#include <stdatomic.h>
#include <stdint.h>

/*
 * Returns a counter, at zero, that lives in the first eight bytes of the file at path.
 * "od -An -tu8 -N8 FILE" reads it without disturbing the workload.  Exits on failure.
 */
_Atomic uint64_t *probe_counter(const char *path);

#endif
