/* Where the programs that the loop chains are.  All paths are absolute. */
#pragma once

#include "lib/base/diag.h"

struct tools {
	char *perf2fdata, *fdatamerge, *fdatadiff, *swap, *bolt;
	char *perf, *lbrsample; /* NULL if absent: either will do */
};

/*
 * Our own tools are looked for beside this executable, then on PATH.  BOLT is `bolt` if that is
 * not NULL, else $LLVM_BOLT, else on PATH, else the newest under /usr/lib.
 */
MUST_CHECK bool tools_find(struct tools *tools, const char *bolt);
void tools_deinit(struct tools *tools);
