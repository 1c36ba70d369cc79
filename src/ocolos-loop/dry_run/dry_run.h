/* --dry-run: whether the loop could serve the service, and whether that is likely to help. */
#pragma once

#include "ocolos-loop/loop.h"

/*
 * Reports on standard output, and fails if it met an obstacle.  It works in a temporary directory,
 * and does nothing to the service but sample it.
 */
MUST_CHECK bool dry_run(struct loop *loop);
