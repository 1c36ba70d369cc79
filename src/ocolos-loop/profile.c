#include "ocolos-loop/profile.h"

#include <string.h>
#include <unistd.h>

#include "lib/fdata/fdata.h"
#include "ocolos-loop/run/command.h"

enum { HALVES = 2, SAMPLER_GRACE_SECONDS = 600 };

/* Counts are whole numbers, so they are scaled up to let a single branch fade gradually. */
static const char FRESH_WEIGHT[] = "16";
/* Below this share of one CPU, a target may well give no sample in its own code. */
static const double IDLE_CPU_SHARE = 0.05;

static const char *const fresh[HALVES] = {"round-1.fdata", "round-2.fdata"};
static const char *const history[HALVES] = {"history-1.fdata", "history-2.fdata"};

/* The build-id cache is left out because it would grow, outside our directory, with each swap. */
static bool
perf_record(const struct loop *loop, double seconds)
{
	AUTO_COMMAND command = {.time_limit = seconds + SAMPLER_GRACE_SECONDS};

	/* perf would keep the old file as a backup. */
	unlink(PERF_DATA);
	command_add(&command, loop->tools.perf, "record", "-j", "any,u", "-e", "cycles:u", "-F",
		    "997", "--no-buildid-cache", "-o", PERF_DATA, "-p");
	command_add_format(&command, "%d", loop->options->pid);
	command_add(&command, "--", "sleep");
	command_add_format(&command, "%g", seconds);
	return command_run(&command, NULL);
}

static bool
perf_records_branches(const struct loop *loop)
{
	if (!loop->tools.perf)
		return fail("perf is not on PATH");

	const bool recorded = perf_record(loop, 0.01);
	unlink(PERF_DATA);
	return recorded || fail("'perf record -j any,u' does not work here (see perf.log)");
}

bool
profile_choose_sampler(struct loop *loop)
{
	const enum sampler wanted = loop->options->sampler;

	if (wanted != SAMPLER_LBRSAMPLE && perf_records_branches(loop)) {
		loop->sampler = SAMPLER_PERF;
		return true;
	}
	if (wanted == SAMPLER_PERF)
		return fail("%s; try --sampler lbrsample", failure());
	loop->sampler = SAMPLER_LBRSAMPLE;
	return loop->tools.lbrsample ||
	       fail("cannot find lbrsample beside this program or on PATH; install it");
}

/* Sets up the command that prints the samples.  With perf, that is after they were recorded. */
static bool
prepare_samples(const struct loop *loop, double seconds, struct command *command)
{
	command->time_limit = seconds + SAMPLER_GRACE_SECONDS;
	if (loop->sampler == SAMPLER_PERF) {
		command->niceness = loop->options->niceness;
		command_add(command, loop->tools.perf, "script", "-i", PERF_DATA, "-F",
			    "pid,ip,brstack", "--show-mmap-events");
		return perf_record(loop, seconds);
	}
	command_add(command, loop->tools.lbrsample, "--duration");
	command_add_format(command, "%g", seconds);
	if (loop->options->overhead)
		command_add(command, "--overhead", loop->options->overhead);
	command_add(command, "--pid");
	command_add_format(command, "%d", loop->options->pid);
	return true;
}

static bool
count_branches(const char *path, uint64_t *ret)
{
	struct fdata *const fdata = fdata_create();
	bool counted = fdata_read_file(fdata, path, 1);

	/* A layout made from bare addresses can be slower than the original. */
	if (counted && fdata_is_no_lbr(fdata))
		counted = fail("the samples hold no branch records; try --sampler lbrsample");
	*ret = fdata_total(fdata);
	fdata_destroy(fdata);
	return counted;
}

static bool
sample_half(const struct loop *loop, const char *path, uint64_t *ret_branches)
{
	const double seconds = loop->options->duration / HALVES;
	AUTO_COMMAND samples = {0};
	AUTO_COMMAND convert = {.time_limit = seconds + 2 * SAMPLER_GRACE_SECONDS};
	double cpu_before, cpu_after;
	bool nothing_converted = false;

	command_add(&convert, loop->tools.perf2fdata, "--binary", loop->original, "-o", path);
	const bool converted = target_cpu_seconds(&loop->target, &cpu_before) &&
			       prepare_samples(loop, seconds, &samples) &&
			       command_pipe(&samples, &convert, &nothing_converted);
	unlink(PERF_DATA);
	if (converted)
		return count_branches(path, ret_branches);

	/* perf2fdata refuses to write an empty profile, but to us that is only a quiet round. */
	*ret_branches = 0;
	if (!nothing_converted || !target_cpu_seconds(&loop->target, &cpu_after))
		return false;
	return strstr(failure(), "holds no samples") ||
	       cpu_after - cpu_before < IDLE_CPU_SHARE * seconds;
}

bool
profile_sample(const struct loop *loop, uint64_t *ret_least, uint64_t *ret_total)
{
	uint64_t first, second;

	if (!sample_half(loop, fresh[0], &first) || !sample_half(loop, fresh[1], &second))
		return false;
	*ret_least = first < second ? first : second;
	*ret_total = first + second;
	return true;
}

static bool
add_to_history(const struct loop *loop, size_t half)
{
	AUTO_COMMAND command = {0};

	command_add(&command, loop->tools.fdatamerge, "-o", history[half], "--weight", FRESH_WEIGHT,
		    fresh[half]);
	if (loop->options->decay > 0 && access(history[half], F_OK) == 0) {
		command_add(&command, "--weight");
		command_add_format(&command, "%g", loop->options->decay);
		command_add(&command, history[half]);
	}
	return command_run(&command, NULL);
}

bool
profile_merge(const struct loop *loop)
{
	AUTO_COMMAND command = {0};

	command_add(&command, loop->tools.fdatamerge, "-o", MERGED_PROFILE, history[0], history[1]);
	return add_to_history(loop, 0) && add_to_history(loop, 1) && command_run(&command, NULL);
}

static bool
distance(const struct loop *loop, const char *a, const char *b, double *ret)
{
	AUTO_COMMAND command = {0};
	AUTO_FREE char *output = NULL;
	double overlap;

	command_add(&command, loop->tools.fdatadiff, a, b);
	if (!command_run(&command, &output))
		return false;
	if (!output_number(output, "overlap", &overlap))
		return fail_context("fdatadiff");
	*ret = 1 - overlap;
	return true;
}

bool
profile_noise(const struct loop *loop, double *ret)
{
	return distance(loop, history[0], history[1], ret);
}

bool
profile_drift_from(const struct loop *loop, const char *profile, double *ret)
{
	return distance(loop, profile, MERGED_PROFILE, ret);
}

void
profile_forget(void)
{
	for (size_t half = 0; half < HALVES; half++)
		unlink(history[half]);
}
