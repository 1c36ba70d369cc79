/* Recording the branches of the whole service, with perf or with lbrsample. */
#pragma once

#include "ocolos-loop/run/find_tools.h"
#include "ocolos-loop/service/roster.h"

struct sampler {
	const struct roster *roster;
	const struct tools *tools;
	const char *const *perf_event; /* perf's options for it; NULL if lbrsample is used */
	bool has_mapping_ids;          /* perf can record the build-id with each mapping */
	const char *depth;             /* lbrsample's --depth, or NULL */
	const char *recording;         /* the file that each recording replaces */
};

/* perf if it can record these processes' branches, else lbrsample, unless --sampler says which. */
MUST_CHECK bool sampler_choose(struct sampler *sampler, const struct roster *roster,
			       const struct tools *tools);

/* Fails as FAILURE_GONE if there is no process, or if one that the sampler needed has left. */
MUST_CHECK bool sampler_record(const struct sampler *sampler, double seconds);
