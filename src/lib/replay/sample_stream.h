/* Samples on their way through a filter: read, located, counted, and checked against the code. */
#pragma once

#include "lib/replay/fit.h"
#include "lib/replay/locator.h"
#include "lib/replay/step_cache.h"

/* How lbrmap tells the next filter of an original that it could not find by itself. */
#define ORIGINAL_COMMENT "# original: "

struct stream_options {
	struct variants_options variants;
	int32_t pid;    /* only this process's samples count, unless it is 0 */
	bool ip_only;   /* branch stacks are ignored */
	bool named_ran; /* as in struct locator */
};

/* Why a sample is outside the build. */
enum outside {
	OUTSIDE_ELSEWHERE,
	OUTSIDE_KERNEL,
	OUTSIDE_UNMAPPED,
	OUTSIDE_BARE_FRAME, /* its ip is a call chain's frame, seemingly an offset in no named file
			     */
	OUTSIDE_REASONS,
};

struct sample_counts {
	uint64_t stacks[OUTCOMES], ips[OUTCOMES]; /* with and without a branch stack */
	uint64_t outside[OUTSIDE_REASONS];
	uint64_t of_other_pids; /* and in no other count */
	uint64_t lost_records, lost_samples;
	uint64_t damaged_lines;
	char *first_damage;
	uint64_t idle_inputs; /* with no sample inside */
	char *first_idle;
	char *misfit_ips; /* why the ips of an input look like another build's, or NULL */
};

struct sample_stream {
	struct stream_options options;
	struct variants variants;
	struct locator locator;
	struct step_cache cache;
	struct sample_counts counts;

	/* Of the current input. */
	struct lookahead lookahead;
	const char *input_name;
	uint64_t inside_before;
	size_t ips_before;
	bool has_bare_frames;
};

/* `path` is as for variants_init().  The stream must not move, nor the resolver go, afterwards. */
MUST_CHECK bool sample_stream_init(struct sample_stream *stream, const char *path,
				   const struct stream_options *options, struct resolver *resolver);
void sample_stream_deinit(struct sample_stream *stream);

/* Starts on an input.  Processes carry over, so a recording may be split between samples. */
void sample_stream_start(struct sample_stream *stream, struct input *input);
/* Lets go of the input; its end does so too. */
void sample_stream_stop(struct sample_stream *stream);

/*
 * The input has ended if the result has no process.  Fails once a sample has been in a variant that
 * cannot be read, and at the end of an input that could not have come from the build.
 */
MUST_CHECK bool sample_stream_next(struct sample_stream *stream, struct located_sample *ret);

/* The sample's ip in the wanted file; valid until the next call. */
struct known_ip *sample_stream_ip(struct sample_stream *stream,
				  const struct located_sample *located);

/* Call this once for each sample. */
void sample_stream_count(struct sample_stream *stream, const struct located_sample *located,
			 enum outcome outcome);

static inline uint64_t
count_inside(const uint64_t outcomes[OUTCOMES])
{
	return outcomes[OUTCOME_PASSED] + outcomes[OUTCOME_TRANSLATED] +
	       outcomes[OUTCOME_DIVERGED] + outcomes[OUTCOME_MISFIT];
}
