/* Rewrites branch samples into those that another layout of the program would have produced. */
#include <unistd.h>

#include "cli/sample_options.h"
#include "cli/sample_summary.h"
#include "lbrmap/rewrite.h"
#include "lib/base/output.h"
#include "lib/bolt/embed.h"

static const char help[] =
	"usage: lbrmap --bat BOLTED [--orig ELF] [--to bolted|orig] [--maps FILE]\n"
	"              [--symfs DIR] [--ignore-build-id] [FILE...]\n"
	"\n"
	"Rewrite perf.data or perf script text into the samples that one layout would have produced.\n"
	"\n"
	"  --bat BOLTED        the output of llvm-bolt --enable-bat\n"
	"  --to bolted|orig    the layout to write; bolted by default\n" SAMPLE_HELP;

/* Where the output names a file that would not lead the next filter to the original. */
static void
name_original(const struct variants *variants, bool to_original)
{
	const struct image *const bolted = variant_image(variants->named);
	const char *path = variants->options.original_path;

	if (!path && to_original && image_has_embedded(bolted))
		path = bolted->path;
	/* Only an executable is taken for the program unasked. */
	if (!path && !image_is_executable(bolted))
		path = image_has_embedded(bolted) ? bolted->path : variants->program.image.path;
	if (!path)
		return;

	AUTO_FREE char *absolute = realpath(path, NULL);
	if (absolute && !strchr(absolute, '\n'))
		printf(ORIGINAL_COMMENT "%s\n", absolute);
	finish_stdout();
}

static void
rewrite_file(struct rewriter *rewriter, const char *path)
{
	struct input *const input = input_create(path);

	must(input && rewrite_input(rewriter, input));
	input_destroy(input);
}

int
main(int argc, char **argv)
{
	enum { OPTION_BAT = OPTION_FILTERS_OWN, OPTION_TO };
	static const struct option options[] = {
		{"bat", required_argument, NULL, OPTION_BAT},
		{"to", required_argument, NULL, OPTION_TO},
		SAMPLE_OPTIONS,
		COMMON_OPTIONS,
	};
	struct sample_options settings = {.stream.variants.needs_bat = true};
	const char *bolted = NULL, *to = "bolted";

	for (int option; (option = next_option(argc, argv, "", options, help)) != -1;) {
		if (option == OPTION_BAT)
			bolted = optarg;
		else if (option == OPTION_TO)
			to = optarg;
		else
			sample_option(&settings, option);
	}

	const bool to_original = strcmp(to, "orig") == 0;
	if (!to_original && strcmp(to, "bolted") != 0)
		usage_error("--to takes 'bolted' or 'orig', not '%s'", to);
	if (!bolted)
		usage_error("name the BOLTed file with --bat");

	AUTO(samples_deinit) struct samples samples;
	must(samples_init(&samples, bolted, &settings));

	struct variants *const variants = &samples.stream.variants;
	if (!to_original && variants->named->layout.is_generation)
		die("%s is a generation, which only runs beside its original; use --to orig, or name "
		    "the BOLTed file that it came from",
		    bolted);
	name_original(variants, to_original);

	AUTO(rewriter_deinit) struct rewriter rewriter;
	rewriter_init(&rewriter, &samples.stream,
		      to_original ? variants_original(variants) : variants->named, STDOUT_FILENO);
	if (optind == argc) {
		outlast_interrupt();
		rewrite_file(&rewriter, NULL);
	}
	for (int i = optind; i < argc; i++)
		rewrite_file(&rewriter, argv[i]);
	samples_report(&samples.stream);
	must(samples_check(&samples.stream));
	return EXIT_SUCCESS;
}
