#include "lib/generation/obstacle.h"

static const struct {
	const char *name, *text;
} obstacles[OBSTACLE_COUNT] = {
	[OBSTACLE_NONE] = {"none", "it can move"},
	[OBSTACLE_COMPUTED_GOTO] = {"computed-goto", "the addresses of its labels become values"},
	[OBSTACLE_UNDECODABLE] = {"undecodable", "its code or exception table cannot be decoded"},
	[OBSTACLE_RUNS_ON] = {"runs-past-its-end", "it runs on into the code that follows it"},
	[OBSTACLE_UNCLEAR_OPERAND] = {"unclear-operand", "an operand may be an address or not"},
	[OBSTACLE_TIED] = {"tied-to-left-code", "it jumps into the middle of code that stays"},
	[OBSTACLE_TRANSACTION] = {"transaction", "it starts a hardware transaction"},
	[OBSTACLE_SKIPPED_PREFIX] = {"skipped-prefix", "it jumps into an instruction"},
	[OBSTACLE_FLOW_DIFFERS] = {"flow-differs", "llvm-bolt's copy does something else"},
	[OBSTACLE_SHORT_ENTRY] = {"short-entry", "it is shorter than a jump"},
	[OBSTACLE_TARGET_IN_ENTRY] = {"target-in-entry", "a branch leads into its first bytes"},
	[OBSTACLE_ENTRY_ACROSS_PAGES] = {"entry-across-pages", "its first bytes lie in two pages"},
	[OBSTACLE_NOT_RECOVERED] = {"not-recovered", "elfrecover could not account for all of it"},
	[OBSTACLE_CALLS_LOADER] = {"calls-loader", "the dynamic linker asks which file it is in"},
	[OBSTACLE_RETURN_ADDRESS] = {"return-address", "its return addresses are put to use"},
	[OBSTACLE_PC_TABLE] = {"pc-table", "a table lists addresses inside it"},
	[OBSTACLE_GO_CODE] = {"go-code", "Go's run time knows it by its address"},
};

const char *
obstacle_name(enum obstacle obstacle)
{
	return obstacles[obstacle].name;
}

const char *
obstacle_text(enum obstacle obstacle)
{
	return obstacles[obstacle].text;
}
