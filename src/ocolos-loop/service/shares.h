/* How a service's time in user mode is shared among its builds. */
#pragma once

#include "lib/perf/record.h"
#include "ocolos-loop/service/roster.h"

/* What a build needs of that time to be laid out. */
#define LEAST_BUILD_SHARE 0.05

/* Whether the options ask for it, whatever its share. */
bool object_is_named(const struct options *options, const struct object *object);

/* Where the thread was when it was sampled.  A burst of lbrsample's often ends in a system call. */
uint64_t sample_origin(const struct perf_sample *sample);

/* Counts a recording's samples in the catalog and its builds, where the older ones fade. */
MUST_CHECK bool shares_add(const struct roster *roster, const char *recording);

/* Whether there are samples enough in its original code to say that it has that share. */
bool build_is_hot(const struct catalog *catalog, const struct build *build);

/* Clock ticks of CPU that the descendants of a process have used, dead ones too. */
uint64_t descendants_cpu_ticks(pid_t pid);
