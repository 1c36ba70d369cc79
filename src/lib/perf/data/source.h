/* perf.data, as a source of records. */
#pragma once

#include "lib/base/input.h"
#include "lib/perf/batch.h"

enum { PERF_DATA_MAGIC_SIZE = 8 };

bool perf_data_recognise(struct bytes start);

/* Nothing of the input has been consumed.  Returns NULL on failure. */
struct perf_source *perf_data_source_create(struct input *input);
