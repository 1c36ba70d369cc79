/* One round: sample, decide, lay out, swap, judge. */
#pragma once

#include "ocolos-loop/loop.h"

/* Prints one line on standard output, whatever happens.  Returns false if the round failed. */
bool round_run(struct loop *loop);
