/* Work as the user's own command counts it. */
#pragma once

#include "ocolos-loop/prove/workload.h"

/* Reads the count once, to find a faulty command early. */
MUST_CHECK bool metric_command_check(const struct workload *workload);

/* Fails if the count falls. */
MUST_CHECK bool metric_command_measure(const struct workload *workload, double seconds,
				       struct window *ret);

/* Fails unless the count rises within about that time, so that no layout is tried in vain. */
MUST_CHECK bool metric_command_check_rising(const struct workload *workload, double seconds);
