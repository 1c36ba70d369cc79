/* Why a function keeps its old code, or its old entry.  docs/movability.md has the rules. */
#pragma once

/* The numbers are stored in generation files: add to the end only. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_COMPUTED_GOTO,
	OBSTACLE_UNDECODABLE,
	OBSTACLE_RUNS_ON,
	OBSTACLE_UNCLEAR_OPERAND,
	OBSTACLE_TIED,
	OBSTACLE_TRANSACTION,
	OBSTACLE_SKIPPED_PREFIX,
	OBSTACLE_FLOW_DIFFERS,
	/* With these three the generation calls its own copy, but the old entry takes no jump. */
	OBSTACLE_SHORT_ENTRY,
	OBSTACLE_TARGET_IN_ENTRY,
	OBSTACLE_ENTRY_ACROSS_PAGES,
	OBSTACLE_NOT_RECOVERED,
	OBSTACLE_CALLS_LOADER,
	OBSTACLE_RETURN_ADDRESS,
	OBSTACLE_PC_TABLE,
	OBSTACLE_GO_CODE,
	OBSTACLE_COUNT
};

/* One word for reports, such as "computed-goto". */
const char *obstacle_name(enum obstacle obstacle);
/* A clause about the function, such as "it starts a hardware transaction". */
const char *obstacle_text(enum obstacle obstacle);
