/* Judging layouts by the work that the service does on them. */
#pragma once

#include "ocolos-loop/round/turn.h"

/* Finds a faulty --metric, or a --progress function that the one executable lacks, early. */
MUST_CHECK bool trial_check(struct loop *loop);

/* Fails unless --metric rises, so that no layout is tried in vain. */
MUST_CHECK bool trial_is_possible(struct loop *loop);

/*
 * For --metric: compares the build's new layout, which runs, with its kept one, and leaves the
 * processes on the better.  After a failure either may run.
 */
MUST_CHECK bool trial_judge(struct loop *loop, struct turn *turn, bool *ret_is_worse);

/*
 * For --prove: compares all kept layouts with the originals, and reports the result.  Layouts that
 * are worse are given up.
 */
MUST_CHECK bool trial_prove(struct round *round);
