/* Gives a stock ELF file back the symbols and relocations that llvm-bolt needs. */
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "elfrecover/names.h"
#include "elfrecover/report.h"
#include "elfrecover/write_copy.h"
#include "lib/base/file.h"
#include "lib/base/output.h"

static const char help[] =
	"usage: elfrecover [--debug-file FILE] [--debug-dir DIR] [--report] -o OUT ELF\n"
	"\n"
	"Copy a program or library, adding the symbols and relocations that llvm-bolt needs.\n"
	"\n"
	"  -o OUT             write the copy here\n"
	"  --debug-file FILE  take names from this debug file or unstripped copy\n"
	"  --debug-dir DIR    look for debug files here (default /usr/lib/debug)\n"
	"  --report           print what was found, and what must not be moved and why\n";

static const size_t LARGEST_PIPED_INPUT = (size_t)4 << 30;

static bool
open_input(struct image *image, const char *path)
{
	struct buffer contents = {0};

	if (strcmp(path, "-") != 0)
		return image_open(image, path);
	if (read_whole_file("/dev/stdin", LARGEST_PIPED_INPUT, &contents))
		return image_adopt(image, contents.data, contents.size, "/dev/stdin");
	buffer_deinit(&contents);
	return false;
}

/* Replacing it would also replace what its package's checksums and its services expect. */
static void
refuse_to_overwrite(const char *input, const char *output)
{
	struct stat in, out;

	if (input && stat(input, &in) == 0 && stat(output, &out) == 0 && S_ISREG(in.st_mode) &&
	    in.st_dev == out.st_dev && in.st_ino == out.st_ino)
		die("%s is an input; give -o another name", output);
}

static void
recover(const struct image *image, const struct name_options *options, FILE *copy, FILE *report)
{
	AUTO(names_deinit) struct names names = {0};
	AUTO(analysis_deinit) struct analysis analysis = {0};

	must(names_find(&names, image, options) && analysis_run(&analysis, image, &names.symbols));
	write_copy(&analysis, copy);
	if (report)
		report_print(&analysis, names.source, report);
}

int
main(int argc, char **argv)
{
	enum { OPTION_DEBUG_DIR = OPTION_FIRST, OPTION_DEBUG_FILE, OPTION_REPORT };
	static const struct option options[] = {
		{"debug-dir", required_argument, NULL, OPTION_DEBUG_DIR},
		{"debug-file", required_argument, NULL, OPTION_DEBUG_FILE},
		{"report", no_argument, NULL, OPTION_REPORT},
		COMMON_OPTIONS,
	};
	struct name_options name_options = {.debug_dir = "/usr/lib/debug"};
	AUTO(image_deinit) struct image image = {0};
	AUTO(output_deinit) struct output output = {0};
	const char *output_path = NULL;
	FILE *report = NULL;

	for (int option; (option = next_option(argc, argv, "o:", options, help)) != -1;) {
		if (option == 'o')
			output_path = optarg;
		else if (option == OPTION_DEBUG_DIR)
			name_options.debug_dir = optarg;
		else if (option == OPTION_DEBUG_FILE)
			name_options.debug_file = optarg;
		else
			report = stdout;
	}
	if (argc - optind != 1)
		usage_error("name one program or library");
	if (!output_path)
		usage_error("name the copy with -o");
	if (report && strcmp(output_path, "-") == 0)
		report = stderr;

	refuse_to_overwrite(argv[optind], output_path);
	refuse_to_overwrite(name_options.debug_file, output_path);
	must(open_input(&image, argv[optind]));
	must(check_recoverable(&image) || fail_context("%s", image.path));
	must(output_open(&output, output_path, 0777));
	if (image_needs_recovery(&image)) {
		recover(&image, &name_options, output.stream, report);
	} else {
		say("%s has its symbols and relocations, so it is copied as it is", image.path);
		fwrite(image.file.data, 1, image.file.size, output.stream);
	}
	must(output_commit(&output));
	finish_stdout();
	return EXIT_SUCCESS;
}
