/* Has the target map a file of the store, never to be written. */
#pragma once

#include "ocolos-swap/load/store.h"

/* Whether the target has the means, and this much address space to spare.  Touches nothing. */
MUST_CHECK bool map_file_check(const struct process *process, const struct store *store,
			       uint64_t size);

/*
 * Maps the start of the file over a free range, and reads the process's objects again.  A failure
 * removes the file.  The target may have taken the range since it was chosen, which is a failure of
 * the kind FAILURE_BUSY.
 */
MUST_CHECK bool map_file(struct process *process, const struct store *store, const char *name,
			 uint64_t address, uint64_t size, int protection);
