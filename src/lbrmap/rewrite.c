#include "lbrmap/rewrite.h"

#include "lib/replay/candidates.h"

void
rewriter_init(struct rewriter *rewriter, struct sample_stream *stream, struct variant *wanted,
	      int fd)
{
	const struct image *const image = variant_image(wanted);

	*rewriter = (struct rewriter){
		.stream = stream,
		.writer = perf_writer_create(fd),
		.wanted = image,
		.wanted_path = realpath(image->path, NULL) ?: xstrdup(image->path),
	};
	stream->cache.translator.wanted = &wanted->code;
	stream->cache.wants_paths = true;
	vec_for_each (segment, &image->segments) {
		if (!segment_is_code(segment))
			continue;
		if (!rewriter->code_size)
			rewriter->code_start = segment->p_vaddr;
		rewriter->code_size = segment->p_vaddr + segment->p_filesz - rewriter->code_start;
	}
}

void
rewriter_deinit(struct rewriter *rewriter)
{
	perf_writer_destroy(rewriter->writer);
	free(rewriter->wanted_path);
	vec_deinit(&rewriter->branches);
}

/* Whether the next filter has yet to be told where the process has the build, if anywhere. */
static bool
needs_announcing(struct sampled_process *process)
{
	const uint64_t before = process->mark;

	process->mark = process->space.has_bias ? 2 * process->space.bias + 1 : 2;
	return process->mark != before;
}

/* The records that the kernel would have made, had the process run the wanted file. */
static bool
announce(struct rewriter *rewriter, const struct sampled_process *process)
{
	const struct bytes id = rewriter->wanted->build_id;

	vec_for_each (segment, &rewriter->wanted->segments) {
		struct perf_mapping mapping = segment_as_mapped(segment, process->space.bias);

		mapping.pid = process->pid;
		mapping.path = text_of(rewriter->wanted_path);
		mapping.build_id_size = id.size <= sizeof(mapping.build_id) ? id.size : 0;
		if (mapping.build_id_size)
			memcpy(mapping.build_id, id.data, id.size);
		if (segment_is_code(segment) && !perf_write_mapping(rewriter->writer, &mapping))
			return false;
	}
	return true;
}

/* Whatever else the process had at the wanted file's addresses must not pass for its code. */
static inline uint64_t
pass_through(const struct rewriter *rewriter, const struct address_space *space, uint64_t address)
{
	const uint64_t linked = address - space->bias;

	if (linked - rewriter->code_start >= rewriter->code_size)
		return address;
	/* The original's code that has no symbol is the same in every layout. */
	return region_containing(space, address) &&
			       image_segment_containing(&rewriter->stream->variants.program.image,
							linked)
		       ? address
		       : 0;
}

/* With no jump, since which hop is the sampled one is hard to predict. */
static inline char
prediction_of(bool is_sampled, char sampled)
{
	return (char)('-' + ((sampled - '-') & -is_sampled));
}

/* Hops come oldest first and are written newest first, so the buffer fills from its end. */
static void
make_room(struct rewriter *rewriter, size_t needed)
{
	const size_t old_capacity = rewriter->branches.capacity, count = rewriter->branches.count;

	vec_reserve(&rewriter->branches, needed);
	if (rewriter->branches.capacity != old_capacity)
		memmove(rewriter->branches.items + rewriter->branches.capacity - count,
			rewriter->branches.items + old_capacity - count,
			count * sizeof(struct branch));
}

static struct branch *
newest_branch(const struct rewriter *rewriter)
{
	return rewriter->branches.items + rewriter->branches.capacity - rewriter->branches.count;
}

/* Writes the branches that have gathered as one sample. */
static bool
write_piece(struct rewriter *rewriter, const struct sampled_process *process, uint64_t ip)
{
	const struct branch *const newest = newest_branch(rewriter);
	const size_t count = rewriter->branches.count;

	rewriter->branches.count = 0;
	return !count ||
	       perf_write_sample(rewriter->writer, process->pid, ip ?: newest->to, newest, count);
}

/* Returns the first leg whose path is long, or `end`. */
static const struct leg *
add_short_paths(struct rewriter *rewriter, uint64_t bias, const struct leg *leg,
		const struct leg *end)
{
	make_room(rewriter, SHORT_PATH_HOPS * (size_t)(end - leg));

	struct branch *const before = newest_branch(rewriter), *newest = before;
	/* The length is hard to predict, so copy too many and keep as many as there are. */
	for (; leg < end && leg->path.length != LONG_PATH; leg++) {
		const char prediction = leg->branch->prediction;

		for (size_t i = 0; i < SHORT_PATH_HOPS; i++)
			*(newest - 1 - i) = (struct branch){
				leg->path.ends[i][0] + bias, leg->path.ends[i][1] + bias,
				prediction_of(leg->path.is_sampled[i], prediction)};
		newest -= leg->path.length;
	}
	rewriter->branches.count += (size_t)(before - newest);
	return leg;
}

static bool
add_long_path(struct rewriter *rewriter, const struct sampled_process *process,
	      const struct leg *leg)
{
	const struct address_space *const space = &process->space;
	const struct branch *const own = leg->branch;

	for (const struct hop *hop = &rewriter->stream->cache.hops.items[leg->path.first_hop];
	     hop->kind != HOP_END; hop++) {
		if (hop->kind == HOP_BREAK) {
			if (!write_piece(rewriter, process, 0))
				return false;
			continue;
		}
		make_room(rewriter, 1);
		rewriter->branches.count++;
		*newest_branch(rewriter) = (struct branch){
			hop->from ? hop->from + space->bias
				  : pass_through(rewriter, space, own->from),
			hop->to ? hop->to + space->bias : pass_through(rewriter, space, own->to),
			prediction_of(hop->kind == HOP_SAMPLED, own->prediction),
		};
	}
	return true;
}

static bool
write_legs(struct rewriter *rewriter, const struct sampled_process *process, uint64_t ip)
{
	const struct leg *leg = rewriter->stream->cache.legs.items;
	const struct leg *const end = leg + rewriter->stream->cache.legs.count;

	while ((leg = add_short_paths(rewriter, process->space.bias, leg, end)) < end)
		if (!add_long_path(rewriter, process, leg++))
			return false;
	return write_piece(rewriter, process, ip);
}

/*
 * A process that does not run the program is announced too, as having nothing of ours anywhere.
 * Otherwise the next filter would read its addresses as link-time ones, or as those of the program
 * that the pid ran before an exec.
 */
static bool
write_stranger(struct rewriter *rewriter, struct sampled_process *process,
	       const struct perf_sample *sample)
{
	static const char name[] = "[other]";
	const struct perf_mapping everything = {
		.pid = process->pid, .length = UINT64_C(1) << 56, .path = {name, sizeof(name) - 1}};

	if (needs_announcing(process) && !perf_write_mapping(rewriter->writer, &everything))
		return false;
	return perf_write_sample(rewriter->writer, process->pid, sample->ip, sample->branches,
				 sample->branch_count);
}

static bool
rewrite_sample(struct rewriter *rewriter, const struct located_sample *located)
{
	struct sample_stream *const stream = rewriter->stream;
	const struct perf_sample *const sample = &located->sample;
	struct sampled_process *const process = located->process;
	const struct address_space *const space = &process->space;
	const struct known_ip *const known = sample_stream_ip(stream, located);
	const enum outcome outcome = sample->branch_count
					     ? step_cache_sample(&stream->cache, space, sample)
					     : known->outcome;

	sample_stream_count(stream, located, outcome);
	if (outcome == OUTCOME_OUTSIDE && !space->has_bias)
		return write_stranger(rewriter, process, sample);
	if (needs_announcing(process) && !announce(rewriter, process))
		return false;

	const uint64_t ip = known->address ? known->address + space->bias
					   : pass_through(rewriter, space, sample->ip);
	if (sample->branch_count && stream->cache.legs.count)
		return write_legs(rewriter, process, ip);
	return perf_write_sample(rewriter->writer, process->pid, ip, sample->branches,
				 sample->branch_count);
}

bool
rewrite_input(struct rewriter *rewriter, struct input *input)
{
	struct sample_stream *const stream = rewriter->stream;
	struct located_sample located;

	sample_stream_start(stream, input);
	while (sample_stream_next(stream, &located)) {
		if (!located.process)
			return perf_writer_flush(rewriter->writer);
		if (!rewrite_sample(rewriter, &located) ||
		    (lookahead_may_wait(&stream->lookahead) &&
		     !perf_writer_flush(rewriter->writer)))
			break;
	}
	sample_stream_stop(stream);
	return false;
}
