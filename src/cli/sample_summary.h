/* What a filter says of its samples when they have ended. */
#pragma once

#include "lib/replay/sample_stream.h"

void samples_report(const struct sample_stream *stream);

/*
 * Fails, with the likeliest cause, if no sample lay inside the build.  The kind is FAILURE_EMPTY if
 * the input was sound and left no doubt of that.
 */
MUST_CHECK bool samples_check(const struct sample_stream *stream);
