/* The text that `perf script` prints, as a source of records.  perf-script-text(5) has the forms.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/perf/batch.h"

struct perf_source *perf_script_source_create(struct input *input);
