#include "cli/sample_summary.h"

#include <inttypes.h>

#define HOW_TO_SHOW_FRAMES "use perf script -G, or add the dso field"

/* The option that is really missing, given what the input has shown. */
static const char *
how_to_map(const struct sample_stream *stream)
{
	const struct locator *const locator = &stream->locator;

	if (locator->identifier.resolver->has_saved_maps)
		return "the saved maps do not have it either; copy those of the process that ran it";
	if (!locator->saw_mappings)
		return "use perf script --show-mmap-events, or --maps with a copy of /proc/PID/maps";
	if (!locator->saw_forks)
		return "threads and children need perf script --show-task-events, and the pid field";
	return "the recording lacks those records; make it again, or use --maps";
}

static bool
explain_no_samples(const struct sample_stream *stream)
{
	const struct sample_counts *const counts = &stream->counts;

	if (counts->of_other_pids)
		return fail_as(FAILURE_EMPTY,
			       "none of the %" PRIu64 " samples is of process %" PRId32
			       "; check --pid, and that the text has the pid field",
			       counts->of_other_pids, stream->options.pid);
	if (counts->damaged_lines)
		return fail("%s: neither perf script text nor fdata; give it the output of perf "
			    "script -F pid,ip,brstack --show-mmap-events",
			    counts->first_damage);
	return fail_as(FAILURE_EMPTY,
		       "%s holds no samples and is not fdata; check the command that made it, and "
		       "record while the program is busy",
		       counts->first_idle);
}

static bool
explain_unknown_build(const struct sample_stream *stream)
{
	const struct locator *const locator = &stream->locator;
	const bool needs_maps =
		!locator->saw_mappings && !locator->identifier.resolver->has_saved_maps;

	if (locator->identifier.undiscovered)
		return fail("no sample lies inside the program: %s",
			    locator->identifier.undiscovered);
	return fail("no sample lies inside a program that can be found; name it with --binary%s%s",
		    needs_maps ? ", and " : "", needs_maps ? how_to_map(stream) : "");
}

static bool
explain_all_outside(const struct sample_stream *stream, uint64_t samples)
{
	const uint64_t *const outside = stream->counts.outside;
	const char *const left_out = stream->locator.identifier.left_out ?: stream->variants.doubt;

	if (outside[OUTSIDE_KERNEL] == samples)
		return fail_as(FAILURE_EMPTY,
			       "no sample lies inside the program: all %" PRIu64 " are in the "
			       "kernel; record user code, as with perf record -e cycles:u -j any,u",
			       samples);
	if (left_out)
		return fail_as(stream->variants.named ? FAILURE_EMPTY : FAILURE_OTHER,
			       "no sample lies inside the program: %s", left_out);
	if (!stream->variants.named)
		return explain_unknown_build(stream);

	const struct image *const image = variant_image(stream->variants.named);
	if (outside[OUTSIDE_BARE_FRAME])
		return fail("no sample lies inside %s: the call chains seem to hold file offsets, "
			    "and name no file; " HOW_TO_SHOW_FRAMES,
			    image->path);
	if (outside[OUTSIDE_UNMAPPED] && !stream->locator.saw_forks)
		return fail(
			"%s %s; %s", image->path,
			image_is_pie(image)
				? "is position independent, and nothing says where it was loaded"
				: "shares its addresses with another program that was sampled",
			how_to_map(stream));
	return fail_as(FAILURE_EMPTY,
		       "no sample lies inside %s (of %" PRIu64 "); record that program while it is "
		       "busy, and keep its file name or record with --buildid-mmap",
		       image->path, samples);
}

bool
samples_check(const struct sample_stream *stream)
{
	const struct sample_counts *const counts = &stream->counts;
	const uint64_t outside = counts->stacks[OUTCOME_OUTSIDE] + counts->ips[OUTCOME_OUTSIDE];

	if (count_inside(counts->stacks) || count_inside(counts->ips))
		return true;
	return outside ? explain_all_outside(stream, outside) : explain_no_samples(stream);
}

/* What a profile that does get written may lack, or have wrong. */
static void
report_doubts(const struct sample_stream *stream)
{
	const struct sample_counts *const counts = &stream->counts;
	const struct identifier *const identifier = &stream->locator.identifier;
	const bool has_outside = counts->stacks[OUTCOME_OUTSIDE] || counts->ips[OUTCOME_OUTSIDE];

	if (counts->outside[OUTSIDE_UNMAPPED])
		say("%" PRIu64 " of those outside had no mapping; %s",
		    counts->outside[OUTSIDE_UNMAPPED], how_to_map(stream));
	if (counts->outside[OUTSIDE_BARE_FRAME])
		say("%" PRIu64 " of those outside seem to be file offsets; " HOW_TO_SHOW_FRAMES,
		    counts->outside[OUTSIDE_BARE_FRAME]);
	if (counts->idle_inputs)
		say("%" PRIu64 " inputs have no sample inside the program, the first being %s%s%s",
		    counts->idle_inputs, counts->first_idle, identifier->left_out ? ": " : "",
		    identifier->left_out ?: "");
	else if (identifier->left_out && has_outside)
		say("left out: %s", identifier->left_out);
	if (stream->variants.doubt)
		say("left out as another build's, by its name: %s", stream->variants.doubt);
	if (identifier->unconfirmed)
		say("%s", identifier->unconfirmed);
	if (counts->misfit_ips)
		say("%s, so another build may have run; use the very file that was running",
		    counts->misfit_ips);
}

void
samples_report(const struct sample_stream *stream)
{
	const struct sample_counts *const counts = &stream->counts;
	const struct variant *const named = stream->variants.named;
	uint64_t all[OUTCOMES];

	for (int i = 0; i < OUTCOMES; i++)
		all[i] = counts->stacks[i] + counts->ips[i];
	say("%" PRIu64 " samples: %" PRIu64 " translated, %" PRIu64 " passed through, %" PRIu64
	    " split, %" PRIu64 " outside %s",
	    count_inside(all) + all[OUTCOME_OUTSIDE], all[OUTCOME_TRANSLATED], all[OUTCOME_PASSED],
	    all[OUTCOME_DIVERGED] + all[OUTCOME_MISFIT], all[OUTCOME_OUTSIDE],
	    named ? variant_image(named)->path : "the program");
	if (all[OUTCOME_DIVERGED])
		say("%" PRIu64 " split where BOLT changed more than the order of the code; what it "
		    "inlined is missing from the profile",
		    all[OUTCOME_DIVERGED]);
	if (all[OUTCOME_MISFIT])
		say("%" PRIu64 " split where the branches do not fit the code (a signal, lost "
		    "entries or another binary)",
		    all[OUTCOME_MISFIT]);
	if (count_inside(all))
		report_doubts(stream);
	if (counts->damaged_lines)
		say("%" PRIu64 " damaged lines skipped, the first at %s", counts->damaged_lines,
		    counts->first_damage);
	if (counts->lost_records || counts->lost_samples)
		say("the kernel lost %" PRIu64 " records and %" PRIu64 " samples; if that is many, "
		    "record at a lower rate or with a larger buffer (-m)",
		    counts->lost_records, counts->lost_samples);
	if (count_inside(counts->ips) && !count_inside(counts->stacks) && !stream->options.ip_only)
		say("no branch stacks, so the profile will be a weaker no_lbr one; use perf record "
		    "-j any,u with perf script -F pid,ip,brstack, or lbrsample");
}
