/* Where a service's CPU time goes: into the kernel, and into each file that it maps. */
#pragma once

#include "ocolos-loop/service/sampler.h"

struct file_time {
	char *path;
	double share; /* of all of the CPU time */
};

struct cpu_time {
	double busy_cpus;
	double kernel_share;
	uint64_t samples;
	VEC(struct file_time) files; /* the busiest first */
};

/* Samples for that long, and leaves the recording in place. */
MUST_CHECK bool cpu_time_measure(struct cpu_time *time, const struct sampler *sampler,
				 double seconds);
void cpu_time_deinit(struct cpu_time *time);
