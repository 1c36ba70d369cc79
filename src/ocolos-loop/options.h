/* The command line. */
#pragma once

#include "lib/proc/service.h"

enum sampler_kind { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_LBRSAMPLE };

struct options {
	struct selector selector;
	char *owned_path; /* the selector's, if it had to be made absolute */
	char **command;   /* to start; the selector then gets its pid */
	VEC(const char *) libraries;
	bool no_libraries;

	uint64_t rounds; /* 0 for no limit */
	double duration, interval;
	double decay, drift;
	uint64_t min_branches;
	bool has_duration, always_swap;

	enum sampler_kind sampler;
	const char *overhead; /* lbrsample's; NULL for its default */
	const char *bolt;
	VEC(const char *) bolt_options;
	int niceness;
	bool has_niceness;

	const char *directory, *store;
	uint64_t disk_limit; /* bytes */
	bool has_disk_limit, ignore_seccomp;

	const char *metric, *progress;
	double prove_time;
	bool prove;

	const char *metrics_file;
	bool dry_run, rollback, json, verbose;
};

/* Ends in usage_error() if they make no sense. */
void options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

static inline bool
serves_one_process(const struct options *options)
{
	return options->selector.pid && !options->selector.children;
}
