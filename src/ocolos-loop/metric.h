/* Work done per CPU second, from a command that prints a rising count. */
#pragma once

#include "ocolos-loop/process.h"

struct metric {
	const char *command; /* for the shell; NULL if the user gave none */
	char *directory;     /* where the user started the loop */
	double seconds;      /* that one measurement takes */
};

struct rate {
	double value;
	double error; /* its standard error */
};

/* Reads the count once, to find a faulty command early. */
MUST_CHECK bool metric_check(const struct metric *metric, const struct target *target);

/* Fails if the count falls, or if the target uses next to no CPU. */
MUST_CHECK bool metric_measure(const struct metric *metric, const struct target *target,
			       struct rate *ret);

/* Whether `rate` falls short of `reference` by enough to matter, and by more than chance. */
bool rate_is_clearly_worse(struct rate rate, struct rate reference);
