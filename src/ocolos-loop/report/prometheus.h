/* The file of --metrics-file, in Prometheus's text format, for the node exporter to publish. */
#pragma once

#include "lib/base/diag.h"

enum series {
	/* Of the loop: give NULL for the object. */
	SERIES_ROUNDS,
	SERIES_FAILED_ROUNDS,
	SERIES_LAST_ROUND, /* seconds since 1970 */
	SERIES_PROCESSES,
	SERIES_GAIN,
	SERIES_GAIN_LOW,
	SERIES_GAIN_HIGH,
	/* Of one executable or library. */
	SERIES_BRANCHES,
	SERIES_NOISE,
	SERIES_DRIFT,
	SERIES_SWAPS, /* one for each process */
	SERIES_UNDONE,
	SERIES_PAUSE, /* seconds */
	SERIES_COUNT
};

/* Writes the file for the first time.  Call it before leaving the current directory. */
MUST_CHECK bool prometheus_open(const char *path);
void prometheus_close(void);

/* These three do nothing unless a file is open. */
void series_set(enum series series, const char *object, double value);
void series_add(enum series series, const char *object, double amount);
/* Replaces the file, if a value has changed.  A failure is only a warning. */
void prometheus_write(void);
