/* An input that the command line names, and what is in it. */
#pragma once

#include "lib/base/input.h"

struct source {
	const char *path; /* NULL for standard input */
	double weight;
	bool is_merged; /* already, by merge_in_threads() */
};

enum input_format {
	INPUT_SAMPLES, /* or anything else, which their reader explains */
	INPUT_FDATA,
	INPUT_BARE_HEADERS, /* fdata with no records */
	INPUT_YAML,
	INPUT_PRE_AGGREGATED,
};

/* Tells by the first lines, without consuming them. */
MUST_CHECK bool input_format_of(struct input *input, enum input_format *ret);
