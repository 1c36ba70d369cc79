/* What the steps of a round share.  They all run in the loop's directory. */
#pragma once

#include "ocolos-loop/service/sampler.h"
#include "ocolos-loop/service/swap.h"
#include "ocolos-loop/workdir.h"

struct loop {
	const struct options *options;
	struct tools tools;
	char *start_directory; /* where --metric runs */
	struct workdir workdir;
	struct catalog catalog;
	struct roster roster;
	struct swapper swapper;
	struct sampler sampler;
	bool is_ready;  /* loop_get_ready() has succeeded */
	bool has_proof; /* of the layouts that are kept now, or it was found that there can be none
			 */
};

/* Finds the tools and the service, and touches nothing.  The loop must not move afterwards. */
MUST_CHECK bool loop_init(struct loop *loop, const struct options *options);
void loop_deinit(struct loop *loop);

/*
 * Enters the directory and takes the processes.  From now on every wait follows the service, and
 * gives known builds their saved layouts.
 */
MUST_CHECK bool loop_begin(struct loop *loop);

/*
 * Checks, once, all that would otherwise come out only after sampling, and chooses the sampler.
 * The service must have a process.
 */
MUST_CHECK bool loop_get_ready(struct loop *loop);

/* Gives a build its original, so that it is profiled and laid out from now on. */
MUST_CHECK bool loop_take_on(struct loop *loop, struct build *build);

/* Writes the state, if it has changed. */
MUST_CHECK bool loop_save(struct loop *loop);
