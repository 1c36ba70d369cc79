/* The first part of a round: sampling, and choosing the builds that are worth a layout. */
#pragma once

#include "ocolos-loop/round/turn.h"

/*
 * Gives each such build a turn, and both halves of its profile.  A failure that concerns one build
 * ends its turn only.
 */
MUST_CHECK bool gather(struct round *round);
