/* Makes one BOLT profile of any mix of sample text and fdata files.  Also known as perf2fdata. */
#include "cli/sample_options.h"
#include "cli/sample_summary.h"
#include "fdatamerge/edges.h"
#include "fdatamerge/merge_thread.h"
#include "lib/base/output.h"

static const char help[] =
	"usage: fdatamerge [--binary ELF] [--orig ELF] [--maps FILE] [--symfs DIR]\n"
	"                  [--ignore-build-id] [--pre-aggregated] [-o OUT] [[--weight W] FILE]...\n"
	"\n"
	"Make one profile for llvm-bolt of perf script text and fdata files.\n"
	"\n"
	"  --binary ELF        the program that was sampled, plain or BOLTed\n" SAMPLE_HELP
	"  --pre-aggregated    write input for perf2bolt --pa instead\n"
	"  -o, --output OUT    write here, whole or not at all\n"
	"  --weight W          multiply the counts of the next FILE by W\n";

/* With fewer inputs, a second table of sums costs more than it saves. */
enum { FEWEST_FOR_A_LANE = 4 };

struct job {
	struct sample_options settings;
	const char *binary, *output_path;
	bool pre_aggregated;
	VEC(struct source) sources;

	struct samples samples;
	char *announced_original;
	struct fdata *fdata;
	struct table edges; /* of the current input; of all of them if they are to be written */
	bool saw_samples;
};

static void
job_deinit(struct job *job)
{
	samples_deinit(&job->samples);
	fdata_destroy(job->fdata);
	table_deinit(&job->edges);
	vec_deinit(&job->sources);
	free(job->announced_original);
}

static void
parse_options(struct job *job, int argc, char **argv)
{
	enum { OPERAND = 1, BINARY = OPTION_FILTERS_OWN, PRE_AGGREGATED, WEIGHT };
	static const struct option options[] = {
		{"binary", required_argument, NULL, BINARY},
		{"output", required_argument, NULL, 'o'},
		{"pre-aggregated", no_argument, NULL, PRE_AGGREGATED},
		{"weight", required_argument, NULL, WEIGHT},
		SAMPLE_OPTIONS,
		COMMON_OPTIONS,
	};
	const char *weight_text = NULL;
	double weight = 1;

	for (int option; (option = next_option(argc, argv, "-o:", options, help)) != -1;) {
		if (option == OPERAND) {
			vec_push(&job->sources, (struct source){optarg, weight});
			weight_text = NULL;
			weight = 1;
		} else if (option == WEIGHT) {
			weight_text = optarg;
			weight = decimal_argument("--weight", optarg, 0, FDATA_MOST_WEIGHT);
			if (weight > 0 && weight < FDATA_LEAST_WEIGHT)
				usage_error(
					"--weight counts to nine decimal places, and '%s' is less",
					optarg);
		} else if (option == BINARY) {
			job->binary = optarg;
		} else if (option == 'o') {
			job->output_path = optarg;
		} else if (option == PRE_AGGREGATED) {
			job->pre_aggregated = true;
		} else {
			sample_option(&job->settings, option);
		}
	}
	if (weight_text && job->sources.count && optind == argc)
		usage_error("--weight %s has no file after it", weight_text);
	for (int i = optind; i < argc; i++)
		vec_push(&job->sources, (struct source){argv[i], i == optind ? weight : 1});
	if (!job->sources.count) {
		vec_push(&job->sources, (struct source){NULL, weight});
		outlast_interrupt();
	}
	vec_for_each (source, &job->sources)
		if (job->pre_aggregated && source->weight != 1)
			usage_error("--weight does not go with --pre-aggregated");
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
	job->settings.stream.variants.original_path = job->announced_original;
	variants_deinit(variants);
	return variants_init(variants, NULL, &job->settings.stream.variants) ||
	       fail_context("the original that lbrmap was given; name it with --orig");
}

static bool
add_input(struct job *job, struct input *input, double weight)
{
	struct text start;

	if (!input_peek(input, &start.data, &start.length))
		return false;
	if (fdata_recognise(start.data, start.length)) {
		if (job->pre_aggregated)
			return fail(
				"%s: fdata cannot become pre-aggregated input; give samples only",
				input_name(input));
		return fdata_read(job->fdata, input, weight);
	}
	job->saw_samples = true;
	if (!heed_announced_original(job, start) ||
	    !edges_read_samples(&job->samples.stream, input, &job->edges, job->fdata))
		return false;
	if (job->pre_aggregated)
		return true;

	const bool added =
		edges_to_fdata(&job->edges, &job->samples.stream.variants, weight, job->fdata);
	table_deinit(&job->edges);
	return added || fail_context("%s", input_name(input));
}

static bool
add_sources(struct job *job, const struct source *sources, size_t count)
{
	bool added = true;

	for (size_t i = 0; added && i < count; i++) {
		struct input *const input = input_create(sources[i].path);

		added = input && add_input(job, input, sources[i].weight);
		input_destroy(input);
	}
	return added;
}

static bool
add_all_sources(struct job *job)
{
	const struct source *const sources = job->sources.items;
	const size_t count = job->sources.count;
	const size_t theirs = count < FEWEST_FOR_A_LANE || job->pre_aggregated ? 0 : count / 2;
	const size_t ours = count - theirs;
	struct lane *const lane = lane_start(sources + ours, theirs);
	bool added = add_sources(job, sources, ours);
	struct fdata *const sum = lane_finish(lane);

	/* If the kinds clash, reading the files in turn names the line at fault. */
	if (added && sum && fdata_can_absorb(job->fdata, sum))
		added = fdata_absorb(job->fdata, sum);
	else if (added)
		added = add_sources(job, sources + ours, theirs);
	fdata_destroy(sum);
	return added;
}

int
main(int argc, char **argv)
{
	AUTO(job_deinit)
	struct job job = {.settings.stream.named_ran = true, .fdata = fdata_create()};
	AUTO(output_deinit) struct output output = {0};
	struct variants *const variants = &job.samples.stream.variants;

	parse_options(&job, argc, argv);
	must(samples_init(&job.samples, job.binary, &job.settings));
	must(output_open(&output, job.output_path, 0666));
	must(add_all_sources(&job));
	if (job.saw_samples) {
		samples_report(&job.samples.stream);
		must(samples_check(&job.samples.stream));
	}
	must(job.pre_aggregated
		     ? edges_write_pre_aggregated(&job.edges, output.stream)
		     : fdata_write(job.fdata, variants->named ? &variants->program : NULL,
				   output.stream));
	must(output_commit(&output));
	return EXIT_SUCCESS;
}
