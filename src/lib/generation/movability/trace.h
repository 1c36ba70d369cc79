/*
 * Follows a value along every path, through registers and slots of the stack frame, and reports
 * what else is done with it.
 */
#pragma once

#include "lib/arch/data_flow.h"
#include "lib/generation/movability/facts.h"

/* Where the value is just before an instruction runs.  It is a key, so it has no padding. */
struct holder {
	uint64_t address;
	int32_t offset; /* of a slot */
	int8_t reg;     /* that holds the value, or from which the slot is addressed */
	bool is_slot;
	bool is_stale; /* it has lain there across a call or a goto, so it is nobody's argument */
	uint8_t tag;   /* the client's; copies inherit it */
};

enum usage_kind {
	USAGE_DEREFERENCED,
	USAGE_JUMPED_TO, /* also called, or returned to */
	USAGE_COMPUTED,  /* also compared */
	USAGE_SPILLED,   /* into the frame, where it is followed */
	USAGE_STORED,    /* anywhere else */
	USAGE_PASSED,
	USAGE_RETURNED, /* in any register */
};

struct usage {
	enum usage_kind kind;
	struct holder holder;
	struct listed_instruction line;
	struct data_flow flow;
};

/* Start from all zeros but for the scan. */
struct trace {
	const struct scan *scan;
	struct table holders; /* also the queue of work, since a table keeps its order */
	size_t next;
	VEC(struct usage) pending;
	bool is_incomplete; /* a path could not be followed to its end */
};

void trace_deinit(struct trace *trace);

/* These add to what is followed, at any time. */
void trace_holder(struct trace *trace, struct holder holder);
void trace_registers(struct trace *trace, uint64_t address, unsigned registers, uint8_t tag);

/* Follows what the instruction at `site` leaves in registers, and describes that instruction. */
bool trace_result(struct trace *trace, uint64_t site, uint8_t tag, struct usage *ret);

/* Whether the value only waits in the frame, or is left behind in a register by a return. */
static inline bool
usage_is_idle(const struct usage *usage)
{
	return usage->kind == USAGE_SPILLED ||
	       (usage->kind == USAGE_RETURNED &&
		(usage->holder.reg != RESULT_REGISTER || usage->holder.is_stale));
}

/* False when nothing more happens to any of the values. */
bool trace_next(struct trace *trace, struct usage *ret);
