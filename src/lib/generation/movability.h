/* What the original executable alone says about moving each of its functions. */
#pragma once

#include "lib/bolt/program.h"
#include "lib/generation/patch_table.h"

struct finding {
	enum obstacle obstacle; /* why it must keep its code; OBSTACLE_NONE if it need not */
	uint16_t entered;       /* bit N: execution can arrive N bytes in, other than in sequence */
	bool holds_table;       /* a jump table's address may stay in a register during a call */
	bool is_in_vtable;
	bool is_pointed_to; /* by anything but a vtable */
};

struct survey {
	const struct program *program;
	struct finding *findings; /* parallel to the program's functions */
};

/* Reads all of the program's code.  Fails where slots_available() does. */
MUST_CHECK bool survey_init(struct survey *survey, const struct program *program);
void survey_deinit(struct survey *survey);

static inline struct finding *
survey_finding(const struct survey *survey, const struct function *function)
{
	return &survey->findings[function - survey->program->functions.items];
}

/* Whether BOLT should be told to skip the function, since it would make a wrong copy. */
static inline bool
finding_rules_out_bolt(const struct finding *finding)
{
	return finding->obstacle == OBSTACLE_COMPUTED_GOTO ||
	       finding->obstacle == OBSTACLE_TRANSACTION ||
	       finding->obstacle == OBSTACLE_SKIPPED_PREFIX;
}

/* Keeps the function on its original code.  The first reason given is the one reported. */
void survey_leave(struct survey *survey, const struct function *function, enum obstacle obstacle);

/* Where a jump to the function's new code can be written, or why none can. */
enum obstacle survey_entry(const struct survey *survey, const struct function *function,
			   uint64_t *ret_address);

/* `size` bytes of the image from a link-time address; a bad cursor if it has not that many. */
struct cursor code_at(const struct image *image, uint64_t address, uint64_t size);
