/* Moving the service's processes, one at a time, onto the layouts that their builds want. */
#pragma once

#include "ocolos-loop/run/find_tools.h"
#include "ocolos-loop/service/roster.h"

/* What came of moving some processes. */
struct swaps {
	unsigned done, failed;
	uint64_t generation; /* in the oldest process */
	double pause_ms;     /* the longest */
};

struct swapper {
	struct roster *roster;
	const struct tools *tools;
	bool is_busy;          /* it is going through the roster, which must not change meanwhile */
	bool is_quiet;         /* layouts are alternating, and their swaps are no news */
	struct swaps restored; /* of the build at the top, until a round has told of it */
};

/*
 * From now on the build's processes should run this layout.  Fails if some refused it and none
 * took it.  The loop's end cuts it short, unless the layout is one to go back to.
 */
MUST_CHECK bool swap_build(struct swapper *swapper, struct build *build, struct choice layout,
			   struct swaps *ret);

/* For the tick: serves new processes, and those that have failed, less and less often. */
void swap_newcomers(struct swapper *swapper);

/* Counts the executable as running its kept layout if this generation is the active one. */
MUST_CHECK bool swap_recognise(struct swapper *swapper, struct member *member, uint64_t generation);

/* Fails, with the reason, if ocolos-swap could serve none of the oldest processes. */
MUST_CHECK bool swap_check(struct swapper *swapper);

/* Puts every object of every process back on its original code, and reports each. */
MUST_CHECK bool swap_all_back(struct swapper *swapper);
