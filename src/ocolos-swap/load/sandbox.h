/*
 * The protections under which a swap would fail or kill: seccomp and shadow stacks.
 *
 * The kernel's memory-deny-write-execute is not among them, since no page of ours is ever both
 * writable and executable, or gains either right.  A filter to the same end is judged as any other.
 */
#pragma once

#include "ocolos-swap/process/process.h"

/* Each includes those before it. */
enum intrusion { INTRUSION_STOP, INTRUSION_ADVISE, INTRUSION_MAP, INTRUSION_DLOPEN };

/* Stops a thread for a moment only if it has a filter, which cannot be read otherwise. */
MUST_CHECK bool confinement_check(struct process *process, enum intrusion intrusion,
				  bool ignore_seccomp);
