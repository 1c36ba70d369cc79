/* Sample text on its way through a filter: read, placed, counted, and judged at the end. */
#pragma once

#include "cli/cli.h"
#include "lib/perf/reader.h"
#include "lib/replay/step_cache.h"

/* How lbrmap tells the next filter of an original that it could not find by itself. */
#define ORIGINAL_COMMENT "# original: "

/* The options that lbrmap and fdatamerge share. */
enum {
	OPTION_ORIG = OPTION_FIRST,
	OPTION_MAPS,
	OPTION_SYMFS,
	OPTION_IGNORE_ID,
	OPTION_FILTERS_OWN
};

/* clang-format off */
#define RECORDING_OPTIONS \
	{"orig", required_argument, NULL, OPTION_ORIG}, \
	{"maps", required_argument, NULL, OPTION_MAPS}, \
	{"symfs", required_argument, NULL, OPTION_SYMFS}, \
	{"ignore-build-id", no_argument, NULL, OPTION_IGNORE_ID}
/* clang-format on */

#define RECORDING_HELP                                                                             \
	"  --orig ELF          the original, where it is neither embedded nor to be found\n"       \
	"  --maps FILE         a saved /proc/PID/maps, for samples that have no mappings\n"        \
	"  --symfs DIR         look here first for the files that mappings name\n"                 \
	"  --ignore-build-id   accept files whose build-ids disagree\n"

struct recording_options {
	struct family_options family;
	const char *maps_path;
};

/* Takes one of RECORDING_OPTIONS from getopt. */
void recording_option(struct recording_options *options, int option);

struct recording {
	struct family family;
	struct maps saved_maps;
	struct spaces spaces;
	struct replay replay;
	struct perf_reader *reader;
	const char *input_name;

	uint64_t stacks[FATES], ips[FATES]; /* samples with and without branch stacks, by fate */
	uint64_t damaged_lines;
	char *first_damage;
	uint64_t inside_before; /* samples inside the program, as this input began */
	uint64_t idle_inputs;
	char *first_idle;
};

/* `path` is as for family_init().  The recording must not move afterwards. */
MUST_CHECK bool recording_init(struct recording *recording, const char *path,
			       const struct recording_options *options);
void recording_deinit(struct recording *recording);

/*
 * Ctrl-C reaches a whole pipeline, and is how a sampler at its head is told to finish.  If standard
 * input is a pipe, this lets the first SIGINT pass, so that the filter reads on to the end.
 */
void recording_outlast_interrupt(void);

/* Starts on an input.  Processes carry over, so a recording may be split between samples. */
void recording_start(struct recording *recording, struct input *input);
/* Lets go of the input; its end does so too. */
void recording_stop(struct recording *recording);

/* A sample and its process.  The input has ended if there is no space. */
struct placed_sample {
	struct perf_sample sample;
	struct space *space;
};

/* Fails at the end of an input whose branches could not have come from the program. */
MUST_CHECK bool recording_next(struct recording *recording, struct placed_sample *ret);

/* The sample's ip in the wanted file; valid until the next call. */
struct known_ip *recording_ip(struct recording *recording, const struct placed_sample *placed);

/* Fails, with the likeliest cause, if no sample lay inside the program. */
MUST_CHECK bool recording_check(const struct recording *recording);

/* Prints the summary. */
void recording_report(const struct recording *recording);
