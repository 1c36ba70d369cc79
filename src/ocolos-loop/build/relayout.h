/* Making a build's original and its layouts.  Whatever parses them runs confined. */
#pragma once

#include "ocolos-loop/build/build.h"
#include "ocolos-loop/options.h"
#include "ocolos-loop/run/find_tools.h"

/*
 * Makes FILE_ORIGINAL from the mapped file, which is not read again.  Refuses a build that cannot
 * be swapped.
 */
MUST_CHECK bool relayout_take_on(struct build *build, const struct tools *tools, int mapped_file);

/* Runs BOLT on FILE_MERGED, and writes FILE_NEW_LAYOUT. */
MUST_CHECK bool relayout_make(struct build *build, const struct tools *tools,
			      const struct options *options, struct choice *ret);

/* Makes the new layout, which is the wanted one, the kept one. */
MUST_CHECK bool relayout_keep(struct build *build);

/* Gives up the kept layout for the original, and holds it against its profile. */
MUST_CHECK bool relayout_reject_kept(struct build *build);
