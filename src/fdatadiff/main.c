/* fdatadiff: how much two profiles overlap, and which functions changed most. */
#include <inttypes.h>

#include "cli/cli.h"
#include "lib/bolt/program.h"
#include "lib/fdata/diff.h"

static const char help[] =
	"usage: fdatadiff [--binary ELF] [--top N] A B\n"
	"\n"
	"Prints the overlap of two fdata profiles and the functions that changed most.\n"
	"\n"
	"  --binary ELF  the original executable, to match the spellings of local names\n"
	"  --top N       list N functions at most (10)\n";

static void print_diff(const struct fdata_diff *diff, struct fdata *const *profiles, uint64_t top);

int
main(int argc, char **argv)
{
	enum { OPTION_BINARY = OPTION_FIRST, OPTION_TOP };
	static const struct option options[] = {{"binary", required_argument, NULL, OPTION_BINARY},
						{"top", required_argument, NULL, OPTION_TOP},
						COMMON_OPTIONS};
	const char *binary = NULL;
	uint64_t top = 10;

	for (int option; (option = next_option(argc, argv, "", options, help)) != -1;) {
		if (option == OPTION_BINARY)
			binary = optarg;
		else
			top = integer_argument("--top", optarg, 0, UINT32_MAX);
	}
	char *const *const paths = argv + optind;
	if (argc - optind != 2)
		usage_error("name two profiles");
	if (strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
		usage_error("only one of the profiles can be standard input");

	AUTO(program_deinit) struct program program = {0};
	AUTO(fdata_diff_deinit) struct fdata_diff diff = {0};
	struct fdata *const profiles[] = {fdata_create(), fdata_create()};

	must(!binary || program_open(&program, binary));
	must(fdata_read_file(profiles[0], paths[0], 1) &&
	     fdata_read_file(profiles[1], paths[1], 1));
	must(fdata_diff_init(&diff, profiles[0], profiles[1], binary ? &program : NULL) ||
	     fail_context("%s and %s", paths[0], paths[1]));
	print_diff(&diff, profiles, top);
	fdata_destroy(profiles[0]);
	fdata_destroy(profiles[1]);
	finish_stdout();
	return EXIT_SUCCESS;
}

static void
print_diff(const struct fdata_diff *diff, struct fdata *const *profiles, uint64_t top)
{
	printf("overlap %.4f\n", diff->overlap);
	printf("expected_overlap %.4f\n", diff->expected_overlap);
	printf("function_overlap %.4f\n", diff->function_overlap);
	printf("counts %" PRIu64 " %" PRIu64 "\n", fdata_total(profiles[0]),
	       fdata_total(profiles[1]));
	for (size_t i = 0; i < diff->changes.count && i < top; i++) {
		const struct function_change *const function = &diff->changes.items[i];

		printf("changed %.4f %.4f %.4f ", function->change, function->shares[0],
		       function->shares[1]);
		fdata_print_name(function->name, stdout);
		putchar('\n');
	}
}
