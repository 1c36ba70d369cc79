/*
 * Makes generations known to the unwinder of a static program, which may be stripped.
 *
 * That unwinder asks the C library which object holds an address, and the answer comes from the
 * program headers, or from glibc's digest of them.  Both are pointed at a copy by which the program
 * has one more segment, spanning all generations, and one search table for old and new code.  No
 * text changes, and the unwinder takes no lock and builds no table that it did not before.
 */
#pragma once

#include "ocolos-swap/load/address.h"
#include "ocolos-swap/load/store.h"

/* Touches nothing. */
MUST_CHECK bool static_lookup_check(const struct process *process);

/* Narrows the request to where a further generation can be made known. */
void static_lookup_narrow(const struct process *process, struct address_request *request);

/* Does what is yet to be done for the generations that the process has mapped. */
MUST_CHECK bool static_lookup_update(struct process *process, struct store *store);
