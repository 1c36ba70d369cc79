/* Learning from a process's maps which builds it runs, and which layouts it has inherited. */
#pragma once

#include "ocolos-loop/build/catalog.h"
#include "ocolos-loop/options.h"
#include "ocolos-loop/service/member.h"

/*
 * Sets the objects of one of the members, unless the catalog is NULL.  Those that it had keep what
 * is known of them.
 */
MUST_CHECK bool scan_member(struct member *member, const struct members *members,
			    struct catalog *catalog, const struct options *options);

/* Whether --library NAME means the file: "libz", "libz.so.1" and its whole path all mean one. */
bool names_library(const char *name, const char *path);
