/* What --report prints. */
#pragma once

#include <stdio.h>

#include "elfrecover/analysis.h"

void report_print(const struct analysis *analysis, const char *source_of_names, FILE *out);
