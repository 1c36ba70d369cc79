/* Writes replayed samples as perf script text, in the addresses of the wanted file. */
#pragma once

#include "lib/recording.h"

struct rewriter {
	struct recording *recording;
	struct perf_writer *writer;
	const struct image *wanted;
	char *wanted_path;            /* absolute, so that the next filter finds it from anywhere */
	uint64_t new_start, new_size; /* the wanted file's addresses that the original lacks */
	VEC(struct branch) branches;
};

void rewriter_init(struct rewriter *rewriter, struct recording *recording, struct member *wanted,
		   int fd);
void rewriter_deinit(struct rewriter *rewriter);

MUST_CHECK bool rewrite_input(struct rewriter *rewriter, struct input *input);
