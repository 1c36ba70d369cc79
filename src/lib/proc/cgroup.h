/* Which processes are in a control group, of version 1 or 2, or in a systemd unit. */
#pragma once

#include "lib/proc/procfs.h"

/*
 * Replaces the list with the processes of the group and of those below it, ascending.  A directory
 * that is no control group is a FAILURE_MISSING.
 */
MUST_CHECK bool cgroup_list_processes(const char *directory, struct thread_ids *ret);

/* With ".service" added unless it has a type, as systemctl(1) does.  Free it. */
char *cgroup_unit_name(const char *name);

/*
 * Whether the text of /proc/PID/cgroup puts the process in or below that unit of the system's own
 * manager.  A user's or a container's unit of the same name is another.
 */
bool cgroups_name_unit(const char *cgroups, const char *unit);
