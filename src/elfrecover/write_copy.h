/* The recovered copy: the file as it is, with more sections and a new table of them after it. */
#pragma once

#include <stdio.h>

#include "elfrecover/analysis.h"

/* It sorts the relocations.  The caller checks the stream for errors. */
void write_copy(struct analysis *analysis, FILE *out);
