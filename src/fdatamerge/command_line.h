/* One command line for fdatamerge and perf2fdata, and for merge-fdata and perf2bolt if linked so.
 */
#pragma once

#include "cli/sample_options.h"
#include "fdatamerge/llvm_options.h"
#include "fdatamerge/source.h"
#include "lib/fdata/ranking.h"

struct command_line {
	struct arguments arguments; /* which own the strings */
	VEC(struct source) sources;
	struct sample_options samples;
	const char *binary;
	bool reads_pre_aggregated;

	const char *output_path, *yaml_path;
	enum output_format { WRITE_AS_READ, WRITE_FDATA, WRITE_YAML, WRITE_PRE_AGGREGATED } format;
	bool allow_empty, quiet;
	enum rank_by rank_by;
	const char *bolt, *bolt_option; /* for making YAML, or NULL */
};

/* Ends the program if anything is wrong. */
void command_line_init(struct command_line *command, int argc, char **argv);
void command_line_deinit(struct command_line *command);
