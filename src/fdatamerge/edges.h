/* What one input's samples came to, in the original's link-time addresses. */
#pragma once

#include "lib/fdata/fdata.h"
#include "lib/replay/sample_stream.h"

enum edge_kind {
	EDGE_BRANCH, /* 0 at either end is outside the program */
	EDGE_RUN,    /* straight on, as far as the instruction at `to` */
	EDGE_IP,     /* a sample with no branch stack, at `from` */
};

struct edge_key {
	uint64_t kind, from, to;
};

struct edge {
	struct edge_key key;
	uint64_t count, mispredicts;
};

void edges_add(struct table *edges, struct edge_key key, uint64_t count, uint64_t mispredicts);

/*
 * Reads an input and adds its edges to `edges`.  Samples with no branch stack count only if the
 * input has no others; `fdata` is then told their events.
 */
MUST_CHECK bool edges_read_samples(struct sample_stream *stream, struct input *input,
				   struct table *edges, struct fdata *fdata);

/* Turns edges into records: a run becomes the fall-throughs between the blocks that it crosses. */
MUST_CHECK bool edges_to_fdata(const struct table *edges, struct variants *variants, double weight,
			       struct fdata *fdata);

/* Writes input for `perf2bolt --pa`.  This sorts the table's entries, which ends its use. */
MUST_CHECK bool edges_write_pre_aggregated(struct table *edges, FILE *stream);
