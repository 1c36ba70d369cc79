/* The options that lbrmap and fdatamerge share, and the stream of samples that they set up. */
#pragma once

#include "cli/cli.h"
#include "cli/sample_resolver.h"
#include "lib/replay/sample_stream.h"

enum {
	OPTION_ORIG = OPTION_FIRST,
	OPTION_MAPS,
	OPTION_SYMFS,
	OPTION_IGNORE_ID,
	OPTION_FILTERS_OWN
};

/* clang-format off */
#define SAMPLE_OPTIONS \
	{"orig", required_argument, NULL, OPTION_ORIG}, \
	{"maps", required_argument, NULL, OPTION_MAPS}, \
	{"symfs", required_argument, NULL, OPTION_SYMFS}, \
	{"ignore-build-id", no_argument, NULL, OPTION_IGNORE_ID}
/* clang-format on */

#define SAMPLE_HELP                                                                                \
	"  --orig ELF          the original, where it is neither embedded nor to be found\n"       \
	"  --maps FILE         a saved /proc/PID/maps, for samples that have no mappings\n"        \
	"  --symfs DIR         look here first for the files that mappings name\n"                 \
	"  --ignore-build-id   accept files whose build-ids disagree\n"

struct sample_options {
	struct stream_options stream;
	const char *maps_path, *symfs;
};

/* Takes one of SAMPLE_OPTIONS from getopt. */
void sample_option(struct sample_options *options, int option);

/* A stream that finds files on this host.  It must not move. */
struct samples {
	struct sample_stream stream;
	struct host_resolver resolver;
};

/* `path` is as for variants_init(). */
MUST_CHECK bool samples_init(struct samples *samples, const char *path,
			     const struct sample_options *options);
void samples_deinit(struct samples *samples);

/*
 * Ctrl-C reaches a whole pipeline, and is how a sampler at its head is told to finish.  If standard
 * input is a pipe, this lets the first SIGINT pass, so that the filter reads on to the end.
 */
void outlast_interrupt(void);
