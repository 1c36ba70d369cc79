#include "lib/replay/sample_stream.h"

#include <inttypes.h>

enum { FEWEST_STEPS_TO_JUDGE = 100, MOST_IPS_TO_JUDGE = 256 };

bool
sample_stream_init(struct sample_stream *stream, const char *path,
		   const struct stream_options *options, struct resolver *resolver)
{
	*stream = (struct sample_stream){
		.options = *options,
		.locator = {{&stream->variants, resolver}, options->named_ran},
		.cache.translator.variants = &stream->variants,
	};
	return variants_init(&stream->variants, path, &options->variants);
}

void
sample_stream_stop(struct sample_stream *stream)
{
	lookahead_deinit(&stream->lookahead);
}

void
sample_stream_deinit(struct sample_stream *stream)
{
	sample_stream_stop(stream);
	step_cache_deinit(&stream->cache);
	locator_deinit(&stream->locator);
	variants_deinit(&stream->variants);
	free(stream->counts.first_damage);
	free(stream->counts.first_idle);
	free(stream->counts.misfit_ips);
}

static uint64_t
samples_inside(const struct sample_stream *stream)
{
	return count_inside(stream->counts.stacks) + count_inside(stream->counts.ips);
}

void
sample_stream_start(struct sample_stream *stream, struct input *input)
{
	sample_stream_stop(stream);
	identifier_start_input(&stream->locator.identifier);
	stream->lookahead.reader = perf_reader_create(input);
	stream->input_name = input_name(input);
	stream->inside_before = samples_inside(stream);
	stream->ips_before = stream->cache.ips.count;
	stream->has_bare_frames = false;
}

/*
 * Signals and lost entries spoil a few steps in a thousand; the wrong binary spoils most.  Each
 * input is judged alone, or a wrong one could hide among good ones.
 */
static bool
check_branches_fit(struct sample_stream *stream)
{
	struct step_cache *const cache = &stream->cache;
	const uint64_t steps = cache->steps_inside, misfits = cache->steps_misfit;

	cache->steps_inside = cache->steps_misfit = 0;
	if (misfits * 100 <= steps * MANY_MISFITS_PERCENT ||
	    (steps < FEWEST_STEPS_TO_JUDGE && misfits < steps))
		return true;
	return fail(
		"%s: %" PRIu64 " of %" PRIu64 " branches do not fit the code of %s; use the very "
		"files that were running, and record every kind of branch (-j any,u)",
		stream->input_name, misfits, steps, variant_image(stream->variants.named)->path);
}

/* For ips that no mapping record vouches for, since a record's file has been tried already. */
static bool
check_ips_fit(struct sample_stream *stream)
{
	const struct known_ip *const ips = table_entries(&stream->cache.ips, struct known_ip);
	struct fit fit = {0};

	if (count_inside(stream->counts.stacks) ||
	    (stream->locator.saw_mappings && !stream->has_bare_frames))
		return true;
	for (size_t i = stream->ips_before;
	     i < stream->cache.ips.count && fit.fits + fit.misfits < MOST_IPS_TO_JUDGE; i++)
		fit_add(&fit, &stream->variants, ips[i].code_address, false);
	if (!fit_is_worse_than(fit, MANY_MISFITS_PERCENT))
		return true;

	AUTO_FREE char *fault = xasprintf(
		"%s: %zu of %zu sampled addresses start no instruction of %s", stream->input_name,
		fit.misfits, fit.fits + fit.misfits, variant_image(stream->variants.named)->path);
	if (stream->has_bare_frames)
		return fail("%s, and may be file offsets; use perf script -G, or add the dso field",
			    fault);
	if (!stream->counts.misfit_ips)
		stream->counts.misfit_ips = xstrdup(fault);
	return true;
}

static bool
finish_input(struct sample_stream *stream)
{
	const struct perf_losses losses = perf_reader_losses(stream->lookahead.reader);
	struct sample_counts *const counts = &stream->counts;

	if (losses.damaged_lines && !counts->damaged_lines)
		counts->first_damage =
			xasprintf("%s:%" PRIu64, stream->input_name, losses.first_damaged_line);
	counts->damaged_lines += losses.damaged_lines;
	counts->lost_records += losses.lost_records;
	counts->lost_samples += losses.lost_samples;
	if (samples_inside(stream) == stream->inside_before && !counts->idle_inputs++)
		counts->first_idle = xstrdup(stream->input_name);
	sample_stream_stop(stream);
	return check_branches_fit(stream) && check_ips_fit(stream);
}

/* Leaves the result without a process if the sample does not count. */
static bool
take_sample(struct sample_stream *stream, const struct perf_sample *sample,
	    struct located_sample *ret)
{
	struct translator *const translator = &stream->cache.translator;
	struct sampled_process *const process =
		process_by_pid_or_tid(&stream->locator.processes, sample->pid);

	if (!process)
		return false;
	if (stream->options.pid && process->pid != stream->options.pid) {
		stream->counts.of_other_pids++;
		return true;
	}
	*ret = (struct located_sample){*sample, process};
	if (stream->options.ip_only)
		ret->sample.branch_count = 0;
	if (!locate_sample(&stream->locator, ret))
		return false;
	translator->wanted = translator->wanted ?: stream->variants.origin.code;
	return true;
}

bool
sample_stream_next(struct sample_stream *stream, struct located_sample *ret)
{
	struct perf_record record;

	ret->process = NULL;
	if (stream->variants.fault)
		return fail("%s", stream->variants.fault);
	while (!ret->process) {
		if (!lookahead_next(&stream->lookahead, &record))
			return false;
		if (record.kind == PERF_END)
			return finish_input(stream);
		if (!(record.kind == PERF_SAMPLE
			      ? take_sample(stream, &record.sample, ret)
			      : locator_apply(&stream->locator, &record, &stream->lookahead)))
			return fail_context("%s", stream->input_name);
	}
	return true;
}

struct known_ip *
sample_stream_ip(struct sample_stream *stream, const struct located_sample *located)
{
	return step_cache_ip(&stream->cache, locate_ip(&stream->locator, located));
}

static bool
is_in_kernel(const struct perf_sample *sample)
{
	for (size_t i = 0; i < sample->branch_count; i++)
		if (sample->branches[i].from < KERNEL_START &&
		    sample->branches[i].to < KERNEL_START)
			return false;
	return sample->branch_count || sample->ip >= KERNEL_START;
}

static bool
is_bare_frame(const struct perf_sample *sample)
{
	return sample->ip_from_call_chain && !sample->dso.length && !sample->branch_count &&
	       sample->ip <= UINT32_MAX;
}

void
sample_stream_count(struct sample_stream *stream, const struct located_sample *located,
		    enum outcome outcome)
{
	const struct perf_sample *const sample = &located->sample;
	struct sample_counts *const counts = &stream->counts;

	(sample->branch_count ? counts->stacks : counts->ips)[outcome]++;
	stream->has_bare_frames |= is_bare_frame(sample);
	if (outcome == OUTCOME_OUTSIDE)
		counts->outside[is_in_kernel(sample)    ? OUTSIDE_KERNEL
				: is_bare_frame(sample) ? OUTSIDE_BARE_FRAME
				: located->is_unmapped  ? OUTSIDE_UNMAPPED
							: OUTSIDE_ELSEWHERE]++;
}
