/* The syntax of perf2bolt's pre-aggregated input: counts at link-time addresses, one a line. */
#pragma once

#include "lib/base/text.h"

struct aggregate {
	enum aggregate_kind {
		AGGREGATE_EVENT = 'E',
		AGGREGATE_SAMPLE = 'S',      /* at `from` */
		AGGREGATE_BRANCH = 'B',      /* from, to */
		AGGREGATE_TRACE = 'T',       /* the same, and then straight on to `end` */
		AGGREGATE_RETURN = 'R',      /* a trace whose branch is a return */
		AGGREGATE_RUN = 'F',         /* straight on from `to` to `end` */
		AGGREGATE_RUN_ENTERED = 'f', /* the same, reached from another function */
		AGGREGATE_RUN_RETURNED = 'r',
	} kind;
	/* Those that the line lacks are all zeros. */
	struct aggregate_address {
		struct text build_id; /* empty for the program's own; X for an unknown file's */
		uint64_t address;
	} from, to, end;
	uint64_t count, mispredicts;
	struct text event;
};

bool aggregate_parse(struct text line, struct aggregate *ret);

/* Whether text that starts so is of this form. */
bool aggregate_recognise(struct text start);
