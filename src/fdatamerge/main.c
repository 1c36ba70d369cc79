/* Makes one BOLT profile of any mix of samples and other profiles.  Also known as perf2fdata. */
#include "cli/sample_summary.h"
#include "fdatamerge/command_line.h"
#include "fdatamerge/merge_thread.h"
#include "fdatamerge/pre_aggregated.h"
#include "fdatamerge/yaml_output.h"
#include "lib/base/output.h"
#include "lib/fdata/yaml/profile.h"

struct job {
	struct command_line command;
	struct samples samples;
	char *announced_original;

	struct fdata *fdata;
	struct block_profile *yaml; /* NULL unless the inputs are in that format */
	struct table edges; /* of the current input; of all of them if they are to be written */
	bool saw_samples, saw_counts; /* the second in fdata or pre-aggregated form */
};

static void
job_deinit(struct job *job)
{
	samples_deinit(&job->samples);
	fdata_destroy(job->fdata);
	block_profile_destroy(job->yaml);
	table_deinit(&job->edges);
	free(job->announced_original);
	command_line_deinit(&job->command);
}

/* The original, or NULL if it is not known. */
static struct program *
program_of(struct job *job)
{
	return job->samples.stream.variants.named ? &job->samples.stream.variants.program : NULL;
}

/* lbrmap passes on an original that it was told of, so that no argument is needed here. */
static bool
heed_announced_original(struct job *job, struct text start)
{
	struct variants *const variants = &job->samples.stream.variants;
	const char *const end = start.length ? memchr(start.data, '\n', start.length) : NULL;

	if (variants->named || !end || !text_starts_with(start, ORIGINAL_COMMENT))
		return true;

	const char *const path = start.data + strlen(ORIGINAL_COMMENT);
	job->announced_original = xstrndup(path, (size_t)(end - path) - (end[-1] == '\r'));
	job->command.samples.stream.variants.original_path = job->announced_original;
	variants_deinit(variants);
	return variants_init(variants, NULL, &job->command.samples.stream.variants) ||
	       fail_context("the original that lbrmap was given; name it with --orig");
}

static bool
read_samples(struct job *job, struct input *input)
{
	struct text start;

	return input_peek(input, &start.data, &start.length) &&
	       heed_announced_original(job, start) &&
	       edges_read_samples(&job->samples.stream, input, &job->edges, job->fdata);
}

static bool
count_edges(struct job *job, const struct input *input, double weight)
{
	if (job->command.format == WRITE_PRE_AGGREGATED)
		return true;

	const bool added =
		edges_to_fdata(&job->edges, &job->samples.stream.variants, weight, job->fdata);
	table_deinit(&job->edges);
	return added || fail_context("%s", input_name(input));
}

static bool
add_input(struct job *job, struct input *input, double weight)
{
	const struct command_line *const command = &job->command;
	enum input_format format = INPUT_PRE_AGGREGATED;

	if (!command->reads_pre_aggregated && !input_format_of(input, &format))
		return false;
	if (format != INPUT_SAMPLES && command->format == WRITE_PRE_AGGREGATED)
		return fail("%s: a profile cannot become pre-aggregated input; give samples only",
			    input_name(input));
	switch (format) {
	case INPUT_SAMPLES:
		job->saw_samples = true;
		return read_samples(job, input) && count_edges(job, input, weight);
	case INPUT_PRE_AGGREGATED:
		job->saw_counts = true;
		return pre_aggregated_read(input, &job->samples.stream.variants,
					   command->samples.stream.ip_only, &job->edges,
					   job->fdata) &&
		       count_edges(job, input, weight);
	case INPUT_FDATA:
		job->saw_counts = true;
		return fdata_read(job->fdata, input, weight);
	case INPUT_YAML:
		job->yaml = job->yaml ?: block_profile_create();
		return block_profile_read(job->yaml, input, weight);
	case INPUT_BARE_HEADERS:
		if (command->sources.count > 1)
			say("warning: %s holds no records, and is left out", input_name(input));
		break;
	}
	return true;
}

static bool
add_sources(struct job *job)
{
	const struct command_line *const command = &job->command;
	const bool may_have_fdata =
		!command->reads_pre_aggregated && command->format != WRITE_PRE_AGGREGATED;
	bool added = true;

	job->fdata = may_have_fdata
			     ? merge_in_threads(command->sources.items, command->sources.count)
			     : fdata_create();
	vec_for_each (source, &command->sources) {
		job->saw_counts |= source->is_merged;
		if (!added || source->is_merged)
			continue;

		struct input *const input = input_create(source->path);
		added = input && add_input(job, input, source->weight);
		input_destroy(input);
	}
	return added;
}

static bool
is_blank_stream(const struct sample_counts *counts)
{
	uint64_t any = counts->damaged_lines | counts->of_other_pids;

	for (size_t outcome = 0; outcome < OUTCOMES; outcome++)
		any |= counts->stacks[outcome] | counts->ips[outcome];
	return !any;
}

/* An empty file is read as samples.  Beside profiles it is no reason to fail. */
static bool
check_inputs(struct job *job)
{
	const bool has_samples = job->saw_samples && !is_blank_stream(&job->samples.stream.counts);

	if (job->yaml && (has_samples || job->saw_counts))
		return fail(
			"YAML profiles cannot be merged with other inputs; convert those first, "
			"with --profile-format yaml");
	if (job->yaml && job->command.format == WRITE_FDATA)
		return fail("YAML profiles can be written only as YAML; give them to llvm-bolt -b");
	if (!job->saw_samples)
		return true;
	if (has_samples || !(job->yaml || job->saw_counts)) {
		samples_report(&job->samples.stream);
		return samples_check(&job->samples.stream);
	}
	if (!samples_check(&job->samples.stream))
		say("warning: %s", failure());
	return true;
}

static void
put_yaml(const struct job *job, const struct buffer *converted, FILE *stream)
{
	if (job->yaml)
		block_profile_write(job->yaml, stream);
	else
		fwrite(converted->data, 1, converted->size, stream);
}

/* `yaml_copy` has no stream unless one was asked for. */
static bool
write_profile(struct job *job, FILE *stream, FILE *yaml_copy)
{
	const struct command_line *const command = &job->command;
	const bool as_yaml = job->yaml || command->format == WRITE_YAML;
	AUTO(buffer_deinit) struct buffer converted = {0};

	if (command->format == WRITE_PRE_AGGREGATED)
		return edges_write_pre_aggregated(&job->edges, stream);
	if (!job->yaml && (as_yaml || yaml_copy) &&
	    !convert_to_yaml(command, job->fdata, program_of(job), &converted))
		return false;
	if (yaml_copy)
		put_yaml(job, &converted, yaml_copy);
	if (!as_yaml)
		return fdata_write(job->fdata, program_of(job), stream);
	if (stream)
		put_yaml(job, &converted, stream);
	return true;
}

static void
print_ranking(const struct job *job)
{
	AUTO(ranking_deinit) struct ranking ranking = {job->command.rank_by};

	if (job->yaml)
		block_profile_rank(job->yaml, &ranking);
	else
		fdata_rank(job->fdata, &ranking);
	ranking_print(&ranking, stderr);
}

int
main(int argc, char **argv)
{
	AUTO(job_deinit) struct job job = {0};
	AUTO(output_deinit) struct output output = {0}, yaml_copy = {0};
	const struct command_line *const command = &job.command;

	command_line_init(&job.command, argc, argv);
	must(samples_init(&job.samples, command->binary, &command->samples));
	must(output_open(&output, command->output_path, 0666));
	must(!command->yaml_path || output_open(&yaml_copy, command->yaml_path, 0666));
	must(add_sources(&job));

	const bool is_wanted = !(job.yaml && command->quiet);
	must((check_inputs(&job) &&
	      write_profile(&job, is_wanted ? output.stream : NULL, yaml_copy.stream)) ||
	     (command->allow_empty && failure_kind() == FAILURE_EMPTY));
	must(!command->yaml_path || output_commit(&yaml_copy));
	must(!is_wanted || output_commit(&output));
	if (command->rank_by != RANK_BY_NOTHING)
		print_ranking(&job);
	return EXIT_SUCCESS;
}
