#include "lib/replay/sample_stream.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* Signals and lost entries spoil a few steps in a thousand; the wrong binary spoils most. */
enum { MOST_MISFITS_PERCENT = 25, FEWEST_STEPS_TO_JUDGE = 100 };

#define HOW_TO_MAP "use perf script --show-mmap-events, or --maps with a copy of /proc/PID/maps"

void
recording_option(struct recording_options *options, int option)
{
	if (option == OPTION_ORIG)
		options->family.original_path = optarg;
	else if (option == OPTION_MAPS)
		options->maps_path = optarg;
	else if (option == OPTION_SYMFS)
		options->family.symfs = optarg;
	else
		options->family.ignore_build_id = true;
}

bool
recording_init(struct recording *recording, const char *path,
	       const struct recording_options *options)
{
	*recording = (struct recording){0};
	recording->spaces.family = recording->replay.walker.family = &recording->family;
	if (options->maps_path) {
		if (!maps_read_file(&recording->saved_maps, options->maps_path))
			return false;
		recording->spaces.saved_maps = &recording->saved_maps;
	}
	return family_init(&recording->family, path, &options->family);
}

void
recording_stop(struct recording *recording)
{
	if (recording->reader)
		perf_reader_destroy(recording->reader);
	recording->reader = NULL;
}

void
recording_deinit(struct recording *recording)
{
	recording_stop(recording);
	replay_deinit(&recording->replay);
	spaces_deinit(&recording->spaces);
	maps_deinit(&recording->saved_maps);
	family_deinit(&recording->family);
	free(recording->first_damage);
	free(recording->first_idle);
}

static void
outlast_interrupt(int signal)
{
	(void)signal;
}

void
recording_outlast_interrupt(void)
{
	const struct sigaction once = {.sa_handler = outlast_interrupt,
				       .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
	struct sigaction before;
	struct stat status;

	if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
	    sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
		sigaction(SIGINT, &once, NULL);
}

void
recording_start(struct recording *recording, struct input *input)
{
	recording_stop(recording);
	recording->reader = perf_reader_create(input);
	recording->input_name = input_name(input);
}

static uint64_t
inside(const uint64_t fates[FATES])
{
	return fates[FATE_PASSED] + fates[FATE_TRANSLATED] + fates[FATE_DIVERGED] +
	       fates[FATE_MISFIT];
}

/* Each input is judged alone, or one from the wrong binary could hide among good ones. */
static bool
check_fit(struct recording *recording)
{
	struct replay *const replay = &recording->replay;
	const uint64_t steps = replay->steps_inside, misfits = replay->steps_misfit;

	replay->steps_inside = replay->steps_misfit = 0;
	if (misfits * 100 <= steps * MOST_MISFITS_PERCENT ||
	    (steps < FEWEST_STEPS_TO_JUDGE && misfits < steps))
		return true;
	return fail(
		"%s: %" PRIu64 " of %" PRIu64
		" branches do not fit the code of %s; use the very files that were running, and record every kind of branch (-j any,u)",
		recording->input_name, misfits, steps, member_image(recording->family.named)->path);
}

static bool
finish_input(struct recording *recording)
{
	const struct perf_losses losses = perf_reader_losses(recording->reader);
	const uint64_t damaged = losses.damaged_lines, first_line = losses.first_damaged_line;
	const uint64_t samples_inside = inside(recording->stacks) + inside(recording->ips);

	if (damaged && !recording->damaged_lines)
		recording->first_damage =
			xasprintf("%s:%" PRIu64, recording->input_name, first_line);
	recording->damaged_lines += damaged;
	if (samples_inside == recording->inside_before && !recording->idle_inputs++)
		recording->first_idle = xstrdup(recording->input_name);
	recording->inside_before = samples_inside;
	recording_stop(recording);
	return check_fit(recording);
}

bool
recording_next(struct recording *recording, struct placed_sample *ret)
{
	struct perf_record record;

	ret->space = NULL;
	while (perf_reader_next(recording->reader, &record)) {
		if (record.kind == PERF_END)
			return finish_input(recording);
		if (record.kind == PERF_SAMPLE) {
			ret->sample = record.sample;
			ret->space = spaces_for_sample(&recording->spaces, &ret->sample);
			if (!recording->replay.walker.wanted)
				recording->replay.walker.wanted = recording->family.origin.code;
			return ret->space || fail_context("%s", recording->input_name);
		}
		if (!spaces_apply(&recording->spaces, &record))
			return fail_context("%s", recording->input_name);
	}
	return false;
}

struct known_ip *
recording_ip(struct recording *recording, const struct placed_sample *placed)
{
	return replay_ip(&recording->replay,
			 placed->sample.has_ip ? spaces_place_of_ip(&recording->spaces,
								    placed->space, &placed->sample)
					       : PLACE_OUTSIDE);
}

static bool
explain_emptiness(const struct recording *recording)
{
	const struct family *const family = &recording->family;
	const uint64_t samples = recording->stacks[FATE_OUTSIDE] + recording->ips[FATE_OUTSIDE];

	if (!samples && recording->damaged_lines)
		return fail(
			"%s: neither perf script text nor fdata; give it the output of perf script "
			"-F pid,ip,brstack --show-mmap-events",
			recording->first_damage);
	if (!samples)
		return fail(
			"%s holds no samples and is not fdata; check the command that made it, and record "
			"while the program is busy",
			recording->first_idle);
	if (family->near_miss)
		return fail("no sample lies inside the program: %s", family->near_miss);
	if (!family->named)
		return fail(
			"no sample lies inside a program that can be found; name it with --binary, "
			"and " HOW_TO_MAP);

	const char *const path = member_image(family->named)->path;
	if (recording->spaces.unplaced)
		return fail(
			"%s is position independent, and nothing says where it was loaded; " HOW_TO_MAP,
			path);
	return fail("no sample lies inside %s (of %" PRIu64
		    "); record that program while it is busy, "
		    "and keep its file name or record with --buildid-mmap",
		    path, samples);
}

bool
recording_check(const struct recording *recording)
{
	return inside(recording->stacks) || inside(recording->ips) || explain_emptiness(recording);
}

void
recording_report(const struct recording *recording)
{
	uint64_t fates[FATES];

	for (int i = 0; i < FATES; i++)
		fates[i] = recording->stacks[i] + recording->ips[i];
	say("%" PRIu64 " samples: %" PRIu64 " translated, %" PRIu64 " passed through, %" PRIu64
	    " split, %" PRIu64 " outside %s",
	    inside(fates) + fates[FATE_OUTSIDE], fates[FATE_TRANSLATED], fates[FATE_PASSED],
	    fates[FATE_DIVERGED] + fates[FATE_MISFIT], fates[FATE_OUTSIDE],
	    recording->family.named ? member_image(recording->family.named)->path : "the program");
	if (fates[FATE_DIVERGED])
		say("%" PRIu64
		    " split where BOLT changed more than the order of the code; what it inlined is missing from the profile",
		    fates[FATE_DIVERGED]);
	if (fates[FATE_MISFIT])
		say("%" PRIu64
		    " split where the branches do not fit the code (a signal, lost entries "
		    "or another binary)",
		    fates[FATE_MISFIT]);
	if (recording->spaces.unplaced && inside(fates))
		say("%" PRIu64 " of those outside had no mapping; " HOW_TO_MAP,
		    recording->spaces.unplaced);
	if (recording->idle_inputs && inside(fates))
		say("%" PRIu64 " inputs have no sample inside the program, the first being %s%s%s",
		    recording->idle_inputs, recording->first_idle,
		    recording->family.near_miss ? ": " : "", recording->family.near_miss ?: "");
	if (recording->damaged_lines)
		say("%" PRIu64 " damaged lines skipped, the first at %s", recording->damaged_lines,
		    recording->first_damage);
	if (inside(recording->ips) && !inside(recording->stacks))
		say("no branch stacks, so the profile will be a weaker no_lbr one; use perf record -j "
		    "any,u with perf script -F pid,ip,brstack, or lbrsample");
}
