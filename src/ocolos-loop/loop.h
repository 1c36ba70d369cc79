/* What the steps of a round share.  They all run in the loop's directory. */
#pragma once

#include "lib/base/vec.h"
#include "ocolos-loop/run/find_tools.h"
#include "ocolos-loop/metric.h"
#include "ocolos-loop/state.h"

/* The directory holds these files, two of each kind of half, STATE_FILE, logs and NAME.bolt. */
#define MERGED_PROFILE "merged.fdata"     /* this round with the decayed earlier ones */
#define KEPT_PROFILE "in-use.fdata"       /* what NAME.bolt was made from */
#define REJECTED_PROFILE "rejected.fdata" /* what the last layout to be undone was made from */
#define NEW_LAYOUT "layout.new"
#define PERF_DATA "perf.data"

enum sampler { SAMPLER_AUTO, SAMPLER_PERF, SAMPLER_LBRSAMPLE };

struct options {
	pid_t pid;
	uint64_t rounds; /* 0 for no limit */
	double duration, interval;
	double decay, drift;
	uint64_t min_branches;
	int niceness;
	enum sampler sampler;
	const char *overhead; /* lbrsample's; NULL for its default */
	const char *metric, *directory, *bolt;
	VEC(const char *) bolt_options;
	bool always_swap, verbose;
};

struct loop {
	const struct options *options;
	struct tools tools;
	struct target target;
	struct state state;
	struct metric metric;
	enum sampler sampler;
	int directory;
	char *original;    /* the path to the target's executable, for this round */
	char *kept_layout; /* NAME.bolt */
	char *bolt_flags;  /* one a line */
};
