/* The text that `perf script` prints, as a source of records: see perf-script-text(5). */
#pragma once

#include "lib/base/input.h"
#include "lib/perf/batch.h"

struct perf_source *perf_script_source_create(struct input *input);
