/*
 * Limits the entry jumps in one of many workers.  Each page of text that takes a jump becomes the
 * worker's own copy, and hot functions are scattered over most of those pages.  New code calls new
 * code directly, so a thread needs only some of the jumps to get there.
 */
#pragma once

#include "ocolos-swap/process/process.h"

/* Drops entries from the patch table, as we hold it, if the process is such a worker. */
void ration_entries(const struct process *process, struct object *generation);
