/* Learning from a process's maps which builds it runs, and which layouts it has inherited. */
#pragma once

#include "ocolos-loop/service/roster.h"

/* Sets the member's objects.  Those that it had keep what is known of them. */
MUST_CHECK bool scan_member(const struct roster *roster, struct member *member);

/* Whether --library NAME means the file: "libz", "libz.so.1" and its whole path all mean one. */
bool names_library(const char *name, const char *path);
