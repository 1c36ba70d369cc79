/*
 * The protections under which a swap would fail or kill: seccomp and shadow stacks.
 *
 * The kernel's memory-deny-write-execute is not among them, since no page of ours is ever both
 * writable and executable, or gains either right.  A filter to the same end is judged as any other.
 */
#pragma once

#include <sys/socket.h>

#include <fcntl.h>

#include "ocolos-swap/process/process.h"

/* Each includes those before it. */
enum intrusion {
	INTRUSION_STOP,
	INTRUSION_ADVISE, /* give back pages */
	INTRUSION_MAP,    /* open and map a file */
	INTRUSION_PASS,   /* receive a file that it cannot open */
};

/* Arguments of the calls that are made on our account, which a filter may judge. */
enum {
	MAPPED_FILE_FLAGS = O_RDONLY | O_CLOEXEC,
	MAP_EXACTLY_THERE = MAP_PRIVATE | 0x100000, /* MAP_FIXED_NOREPLACE */
	PASSING_SOCKET_TYPE = SOCK_DGRAM | SOCK_CLOEXEC,
	PASSING_FLAGS = MSG_DONTWAIT | MSG_CMSG_CLOEXEC,
};

/* Stops a thread for a moment only if it has a filter, which cannot be read otherwise. */
MUST_CHECK bool confinement_check(struct process *process, enum intrusion intrusion,
				  bool ignore_seccomp);
