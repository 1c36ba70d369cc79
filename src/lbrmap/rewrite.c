#include "lbrmap/rewrite.h"

void
rewriter_init(struct rewriter *rewriter, struct recording *recording, struct member *wanted, int fd)
{
	const struct image *const image = member_image(wanted);

	*rewriter = (struct rewriter){
		.recording = recording,
		.writer = perf_writer_create(fd),
		.wanted = image,
		.wanted_path = realpath(image->path, NULL) ?: xstrdup(image->path),
	};
	recording->replay.walker.wanted = &wanted->code;
	recording->replay.wants_hops = true;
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

/* The records that the kernel would have made, had the process run the wanted file. */
static bool
announce(struct rewriter *rewriter, struct space *space)
{
	const struct bytes id = rewriter->wanted->build_id;
	struct perf_mapping mapping = {
		.pid = space->pid,
		.path = {rewriter->wanted_path, strlen(rewriter->wanted_path)},
	};

	if (space->announced)
		return true;
	space->announced = true;
	vec_for_each (segment, &rewriter->wanted->segments) {
		const uint64_t slack = segment->p_vaddr % X86_PAGE_SIZE;
		const uint64_t size = slack + segment->p_filesz;

		mapping.start = space->bias + segment->p_vaddr - slack;
		mapping.length = size + -size % X86_PAGE_SIZE;
		mapping.offset = segment->p_offset - slack;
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
pass_through(const struct rewriter *rewriter, const struct space *space, uint64_t address)
{
	const uint64_t linked = address - space->bias;

	if (linked - rewriter->code_start >= rewriter->code_size)
		return address;
	/* The original's code that has no symbol is the same in every layout. */
	return region_containing(space, address) &&
			       image_segment_containing(&rewriter->recording->family.program.image,
							linked)
		       ? address
		       : 0;
}

static bool
write_piece(struct rewriter *rewriter, const struct space *space, uint64_t ip,
	    const struct branch *newest, const struct branch *end)
{
	return newest == end || perf_write_sample(rewriter->writer, space->pid, ip ?: newest->to,
						  newest, (size_t)(end - newest));
}

static inline char
prediction_of(const struct hop *hop, const struct branch *own)
{
	const char choices[] = {'-', own->prediction};

	return choices[hop->is_sampled];
}

/* Hops come oldest first and are written newest first, so the buffer fills from its end. */
static bool
write_legs(struct rewriter *rewriter, const struct space *space, uint64_t ip)
{
	const struct replay *const replay = &rewriter->recording->replay;
	const uint64_t bias = space->bias;
	size_t total = SPARE_HOPS;

	vec_for_each (leg, &replay->legs)
		total += leg->hop_count;
	vec_reserve(&rewriter->branches, total);

	struct branch *const end = rewriter->branches.items + total, *newest = end;
	vec_for_each (leg, &replay->legs) {
		const struct hop *const hops = &replay->hops.items[leg->first_hop];
		const struct branch *const own = leg->branch;
		const size_t count = leg->hop_count;

		/* The count is hard to predict, so copy too many and keep as many as there are. */
		if (leg->is_plain && count <= SPARE_HOPS) {
			for (size_t i = 0; i < SPARE_HOPS; i++)
				*(newest - 1 - i) =
					(struct branch){hops[i].from + bias, hops[i].to + bias,
							prediction_of(&hops[i], own)};
			newest -= count;
			continue;
		}
		for (const struct hop *hop = hops; hop < hops + count; hop++) {
			if (hop->is_break) {
				if (!write_piece(rewriter, space, 0, newest, end))
					return false;
				newest = end;
				continue;
			}
			*--newest = (struct branch){
				hop->from ? hop->from + bias
					  : pass_through(rewriter, space, own->from),
				hop->to ? hop->to + bias : pass_through(rewriter, space, own->to),
				prediction_of(hop, own),
			};
		}
	}
	return write_piece(rewriter, space, ip, newest, end);
}

/*
 * A process that does not run the program is announced too, as having nothing of ours anywhere.
 * Otherwise the next filter would read its addresses as link-time ones, or as those of the program
 * that the pid ran before an exec.
 */
static bool
write_stranger(struct rewriter *rewriter, struct space *space, const struct perf_sample *sample)
{
	static const char name[] = "[other]";
	const struct perf_mapping everything = {
		.pid = space->pid, .length = UINT64_C(1) << 56, .path = {name, sizeof(name) - 1}};

	if (!space->announced && !perf_write_mapping(rewriter->writer, &everything))
		return false;
	space->announced = true;
	return perf_write_sample(rewriter->writer, space->pid, sample->ip, sample->branches,
				 sample->branch_count);
}

static bool
rewrite_sample(struct rewriter *rewriter, const struct placed_sample *placed)
{
	struct recording *const recording = rewriter->recording;
	const struct perf_sample *const sample = &placed->sample;
	struct space *const space = placed->space;
	const struct known_ip *const known = recording_ip(recording, placed);
	const enum fate fate = sample->branch_count
				       ? replay_sample(&recording->replay, space, sample)
				       : known->fate;

	(sample->branch_count ? recording->stacks : recording->ips)[fate]++;
	if (fate == FATE_OUTSIDE && !space->has_bias)
		return write_stranger(rewriter, space, sample);
	if (!announce(rewriter, space))
		return false;

	const uint64_t ip = known->address ? known->address + space->bias
					   : pass_through(rewriter, space, sample->ip);
	if (sample->branch_count && recording->replay.legs.count)
		return write_legs(rewriter, space, ip);
	return perf_write_sample(rewriter->writer, space->pid, ip, sample->branches,
				 sample->branch_count);
}

bool
rewrite_input(struct rewriter *rewriter, struct input *input)
{
	struct recording *const recording = rewriter->recording;
	struct placed_sample placed;

	recording_start(recording, input);
	while (recording_next(recording, &placed)) {
		if (!placed.space)
			return perf_writer_flush(rewriter->writer);
		if (!rewrite_sample(rewriter, &placed) ||
		    (perf_reader_may_wait(recording->reader) &&
		     !perf_writer_flush(rewriter->writer)))
			break;
	}
	recording_stop(recording);
	return false;
}
