/* Keeping the output's reader informed of the processes and their executable mappings. */
#pragma once

#include "lib/perf/script/writer.h"
#include "lib/proc/maps.h"
#include "lib/proc/service.h"

/* A process as the reader knows it. */
struct announced {
	struct service_process process;
	struct maps maps;
	char *program; /* its path */
	/* For the caller's use. */
	bool in_doubt;
	uint64_t next_reading;
};

/* All zeros, but for these two, is empty. */
struct announcer {
	struct service *service;
	struct perf_writer *writer;
	VEC(struct announced *) processes;
};

void announcer_deinit(struct announcer *announcer);

/* In these, only a write can fail. */

/*
 * Announces whatever is new of a process: its birth, or an exec, and then its mappings, the
 * program's first.  *ret is NULL if it is no member, or is starting or exiting, and otherwise lasts
 * until the next announcement of it or of exits.
 */
MUST_CHECK bool announce_process(struct announcer *announcer, pid_t pid, struct announced **ret);

/* Reads the mappings again.  A process that is exiting is left as it was last seen. */
MUST_CHECK bool announce_mappings(const struct announcer *announcer, struct announced *announced);

/* Forgets the processes that have left the service, for whatever reason, and tells the reader to.
 */
MUST_CHECK bool announce_exits(struct announcer *announcer);
