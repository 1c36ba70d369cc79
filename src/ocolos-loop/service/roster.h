/* The processes of the service, kept up to date as they are born, fork, exec and die. */
#pragma once

#include "ocolos-loop/build/catalog.h"
#include "ocolos-loop/options.h"
#include "ocolos-loop/service/member.h"

struct roster {
	const struct options *options;
	struct catalog *catalog; /* NULL to learn nothing of builds */
	struct service service;
	/* The oldest first, so parents before their children.  Any wait may change the list. */
	struct members members;
	double next_update;
};

/* Finds the processes, and looks at none of them yet. */
MUST_CHECK bool roster_init(struct roster *roster, const struct options *options,
			    struct catalog *catalog);
void roster_deinit(struct roster *roster);

/* Takes the first members.  Fails if one has another loop. */
MUST_CHECK bool roster_lock(struct roster *roster);
/*
 * Looks at them, and fails if there are some but none can be served.  With a catalog, it must run
 * in the loop's directory.
 */
MUST_CHECK bool roster_begin(struct roster *roster);

/* Brings the list up to date.  It asks for the loop's end if no process can ever come again. */
void roster_update(struct roster *roster);
/* The same, but only as often as keeps its cost low. */
void roster_tick(struct roster *roster);

/* Also looks for libraries loaded since, and forgets layouts that somebody else has replaced. */
void roster_review(struct roster *roster);

/* NULL if there is none. */
struct member *roster_member(const struct roster *roster, pid_t pid);
/* The oldest process that maps the build, or NULL. */
struct member *roster_user(const struct roster *roster, const struct build *build);
/* How many processes are known to run the build's layout of this serial number. */
size_t roster_count_running(const struct roster *roster, const struct build *build,
			    uint64_t serial);
