/* The loop's directory: choosing it, owning it, and taking up what an earlier loop left there. */
#pragma once

#include "ocolos-loop/options.h"
#include "ocolos-loop/state.h"

struct workdir {
	int fd; /* it is locked until this is closed */
	struct state state, saved;
};

/* Makes it the current directory, and reads the state. */
MUST_CHECK bool workdir_enter(struct workdir *workdir, const struct options *options,
			      const struct service *service);

/* Writes the state, if it has changed. */
MUST_CHECK bool workdir_save(struct workdir *workdir);
