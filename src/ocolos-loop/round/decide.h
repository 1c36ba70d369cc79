/* The second part of a round: whether a build needs a new layout, and giving it one. */
#pragma once

#include "ocolos-loop/round/turn.h"

/* Ends a turn that has its samples. */
void decide(struct round *round, struct turn *turn);
