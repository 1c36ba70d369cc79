/* A tool's output: standard output, or a file that appears whole or not at all. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "lib/base/diag.h"

struct output {
	FILE *stream; /* write here; output_commit() notices any write that failed */
	char *path;
	char *temporary; /* the file's name until it is committed, if it has one */
	bool replaces;   /* false for standard output, devices and pipes */
};

/*
 * NULL or "-" is standard output.  A new file gets `mode` less the umask; an existing one keeps
 * its permissions, and a symbolic link keeps pointing at it.
 */
MUST_CHECK bool output_open(struct output *output, const char *path, mode_t mode);

/* Makes the output durable and puts it in place.  After a failure the old file is untouched. */
MUST_CHECK bool output_commit(struct output *output);

/* Discards whatever was not committed. */
void output_deinit(struct output *output);
