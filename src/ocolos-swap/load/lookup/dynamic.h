/*
 * Makes generations known in a dynamically linked process: to unwinders and dladdr() by way of
 * ocolos-lookup.so, and to debuggers as a name space of their own.
 */
#pragma once

#include "ocolos-swap/load/store.h"

/* Touches nothing. */
MUST_CHECK bool dynamic_lookup_check(const struct process *process);

/* Does what is yet to be done for a generation that the process has mapped. */
MUST_CHECK bool dynamic_lookup_add(struct process *process, struct store *store,
				   const struct object *generation);
