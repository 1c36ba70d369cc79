/* The process that the loop looks after. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "lib/base/diag.h"

/* Tells one process from every other that has had, or will have, its pid. */
struct process_id {
	pid_t pid;
	uint64_t start_time;
	char boot[37];
};

struct target {
	struct process_id id;
	char *path;           /* of its executable, when the loop began */
	struct stat file;     /* that executable */
	uint64_t fingerprint; /* of that executable's contents */
	int pidfd, lock;
};

#define TARGET_INIT                                                                                \
	{                                                                                          \
		.pidfd = -1, .lock = -1                                                            \
	}

/* Refuses a process that already has a loop, and keeps others away until target_deinit(). */
MUST_CHECK bool target_open(struct target *target, pid_t pid);
void target_deinit(struct target *target);

/*
 * A path that leads to the executable now, even if an upgrade has replaced it.  Free it.  NULL if
 * the process has gone on to run another program.
 */
char *target_original(const struct target *target);

MUST_CHECK bool target_cpu_seconds(const struct target *target, double *ret);

bool target_is_running(const struct target *target);
bool target_is(const struct target *target, const struct process_id *id);
/* Whether `id` names a process other than the target that is still running. */
bool target_has_live_peer(const struct target *target, const struct process_id *id);
