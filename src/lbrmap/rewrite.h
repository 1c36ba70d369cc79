/* Writes replayed samples as perf script text, in the addresses of the wanted file. */
#pragma once

#include "lib/perf/script/writer.h"
#include "lib/replay/sample_stream.h"

struct rewriter {
	struct sample_stream *stream;
	struct perf_writer *writer;
	const struct image *wanted;
	char *wanted_path; /* absolute, so that the next filter finds it from anywhere */
	uint64_t code_start, code_size; /* spanning all the wanted file's code */
	VEC(struct branch) branches;    /* of the sample in the making, at the end of the array */
};

void rewriter_init(struct rewriter *rewriter, struct sample_stream *stream, struct variant *wanted,
		   int fd);
void rewriter_deinit(struct rewriter *rewriter);

MUST_CHECK bool rewrite_input(struct rewriter *rewriter, struct input *input);
