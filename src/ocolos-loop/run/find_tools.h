/* Where the programs that the loop chains are.  All paths are absolute. */
#pragma once

#include "lib/base/diag.h"

struct tools {
	char *perf2fdata, *fdatamerge, *swap, *bolt;
	char *perf, *lbrsample; /* NULL if absent: either will do */
	char *elfrecover;       /* NULL if absent: only stock files need it */
	char *why_no_bolt;      /* for tools_check_bolt() to tell */
	long bolt_release;      /* 0 if it is not known */
};

/*
 * Our own tools are looked for beside this executable, then on PATH.  BOLT is `bolt` if that is
 * not NULL, else $LLVM_BOLT, else on PATH, else the newest under /usr/lib.
 */
MUST_CHECK bool tools_find(struct tools *tools, const char *bolt);
/* Only what a rollback needs. */
MUST_CHECK bool tools_find_swap(struct tools *tools);
void tools_deinit(struct tools *tools);

/* Sets bolt_release.  Fails if BOLT cannot be found or started, or if its output cannot be swapped
 * in. */
MUST_CHECK bool tools_check_bolt(struct tools *tools);
