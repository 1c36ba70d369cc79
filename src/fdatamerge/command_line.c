#include "fdatamerge/command_line.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/file.h"

static const char help[] =
	"usage: fdatamerge [OPTION]... [-o OUT] [ELF] [[--weight W] [-p] FILE]...\n"
	"\n"
	"Make one profile for llvm-bolt of perf.data, perf script text and other profiles.\n"
	"A FILE may be a directory, and @LIST stands for the arguments in that file.\n"
	"\n"
	"  --binary ELF        the program that was sampled, plain or BOLTed\n" SAMPLE_HELP
	"  --pre-aggregated    write input for perf2bolt --pa instead\n"
	"  --allow-empty       write an empty file if nothing lies inside the program\n"
	"  --bolt FILE         the llvm-bolt that makes YAML\n"
	"  -o, --output OUT    write here, whole or not at all\n"
	"  --weight W          multiply the counts of the next FILE by W\n"
	"\n"
	"As in perf2bolt and merge-fdata, with one dash or two:\n"
	"  -p, --perfdata FILE           read this input\n"
	"  -nl, --ba, --basic-events     use each sample's ip, and not its branches\n"
	"  --pa                          the inputs are pre-aggregated\n"
	"  --pid PID                     use the samples of this process only\n"
	"  --profile-format fdata|yaml   the format of OUT\n"
	"  -w FILE                       write the profile in YAML too\n"
	"  --strict                      is passed on to llvm-bolt\n"
	"  --print none|exec|branches    list the functions by that count\n"
	"  -q                            do not write a merged YAML profile\n";

enum {
	OPERAND = 1,
	ALLOW_EMPTY = OPTION_FILTERS_OWN,
	BASIC_EVENTS,
	BINARY,
	BOLT,
	FORMAT,
	IGNORE_ID,
	INPUT,
	ITRACE,
	OUTPUT,
	PID,
	PRINT,
	QUIET,
	READ_PRE_AGGREGATED,
	STRICT,
	WEIGHT,
	WRITE_PRE_AGGREGATED_OPTION,
	YAML_COPY,
};

/* These may be cut short, so a new one must leave every abbreviation of the others unique. */
static const struct option own_options[] = {
	{"allow-empty", no_argument, NULL, ALLOW_EMPTY},
	{"binary", required_argument, NULL, BINARY},
	{"output", required_argument, NULL, 'o'},
	{"pre-aggregated", no_argument, NULL, WRITE_PRE_AGGREGATED_OPTION},
	{"weight", required_argument, NULL, WEIGHT},
	SAMPLE_OPTIONS,
	COMMON_OPTIONS,
};

static const struct llvm_option llvm_options[] = {
	{"ba", TAKES_FLAG, BASIC_EVENTS},
	{"basic-events", TAKES_FLAG, BASIC_EVENTS},
	{"bolt", TAKES_VALUE, BOLT},
	{"ignore-build-id", TAKES_FLAG, IGNORE_ID},
	{"itrace", TAKES_VALUE, ITRACE},
	{"nl", TAKES_FLAG, BASIC_EVENTS},
	{"o", TAKES_VALUE, OUTPUT},
	{"p", TAKES_VALUE, INPUT},
	{"pa", TAKES_FLAG, READ_PRE_AGGREGATED},
	{"perfdata", TAKES_VALUE, INPUT},
	{"pid", TAKES_VALUE, PID},
	{"print", TAKES_VALUE, PRINT},
	{"profile-format", TAKES_VALUE, FORMAT},
	{"q", TAKES_FLAG, QUIET},
	{"spe", TAKES_FLAG, ITRACE},
	{"strict", TAKES_FLAG, STRICT},
	{"w", TAKES_VALUE, YAML_COPY},
	{0},
};

struct parser {
	struct command_line *command;
	bool is_perf2bolt, has_stock_name;
	bool names_inputs, writes_pre_aggregated;
	const char *weight_text; /* of a weight that awaits its file */
	double weight;
};

static bool
file_starts_with(const char *path, const char *magic)
{
	struct stat status;
	char start[8];

	/* A pipe could not be read again. */
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;

	AUTO(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return read(fd, start, sizeof(start)) == sizeof(start) &&
	       text_starts_with((struct text){start, sizeof(start)}, magic);
}

static int
is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Every regular file below it, by name.  Links to directories could lead round in a circle. */
static void
add_directory(struct parser *parser, const char *directory) /* NOLINT(misc-no-recursion) */
{
	struct command_line *const command = parser->command;
	AUTO_FREE struct dirent **entries = NULL;
	const int count = scandir(directory, &entries, is_child, alphasort);

	must(count >= 0 || fail_errno("cannot list '%s'", directory));
	for (int i = 0; i < count; i++) {
		const char *const path = arguments_own(
			&command->arguments, xasprintf("%s/%s", directory, entries[i]->d_name));
		struct stat status;

		free(entries[i]);
		if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
			add_directory(parser, path);
		else if (stat(path, &status) != 0 || S_ISREG(status.st_mode))
			vec_push(&command->sources, (struct source){path, parser->weight});
	}
}

static void
add_path(struct parser *parser, const char *path)
{
	struct command_line *const command = parser->command;
	struct stat status;

	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		/* Perf makes a directory for --kcore and --threads. */
		const char *const data =
			arguments_own(&command->arguments, xasprintf("%s/data", path));
		AUTO_FREE char *kcore = xasprintf("%s/kcore_dir", path);

		if (!file_starts_with(data, "PERFILE2") || access(kcore, F_OK) != 0) {
			add_directory(parser, path);
			return;
		}
		path = data;
	}
	vec_push(&command->sources, (struct source){path, parser->weight});
}

/* Like merge-fdata it takes A,B for two files, but only if there is none of that name. */
static void
add_input(struct parser *parser, const char *path)
{
	if (strchr(path, ',') && access(path, F_OK) != 0 && parser->has_stock_name) {
		for (char *rest = arguments_own(&parser->command->arguments, xstrdup(path)); rest;)
			add_path(parser, strsep(&rest, ","));
	} else {
		add_path(parser, path);
	}
	parser->names_inputs = true;
	parser->weight_text = NULL;
	parser->weight = 1;
}

static void
add_operand(struct parser *parser, const char *path)
{
	struct command_line *const command = parser->command;

	if (!parser->is_perf2bolt && (command->binary || !file_starts_with(path, ELFMAG)))
		add_input(parser, path);
	else if (command->binary)
		usage_error("'%s' and '%s' cannot both be the program; name a recording with -p",
			    command->binary, path);
	else
		command->binary = path;
}

static void
take_weight(struct parser *parser)
{
	parser->weight_text = optarg;
	parser->weight = decimal_argument("--weight", optarg, 0, FDATA_MOST_WEIGHT);
	if (parser->weight > 0 && parser->weight < FDATA_LEAST_WEIGHT)
		usage_error("--weight counts to nine decimal places, and '%s' is less", optarg);
}

static enum rank_by
print_argument(const char *text)
{
	if (strcmp(text, "exec") == 0)
		return RANK_BY_ENTRIES;
	if (strcmp(text, "branches") == 0)
		return RANK_BY_BRANCHES;
	if (strcmp(text, "none") != 0)
		usage_error("--print takes none, exec or branches, not '%s'", text);
	return RANK_BY_NOTHING;
}

static enum output_format
format_argument(const char *text)
{
	if (strcmp(text, "yaml") == 0)
		return WRITE_YAML;
	if (strcmp(text, "fdata") != 0)
		usage_error("--profile-format takes fdata or yaml, not '%s'", text);
	return WRITE_FDATA;
}

static void
take_option(struct parser *parser, int option)
{
	struct command_line *const command = parser->command;

	switch (option) {
	case ALLOW_EMPTY:
		command->allow_empty = true;
		break;
	case BASIC_EVENTS:
		command->samples.stream.ip_only = optarg != NULL;
		break;
	case BINARY:
		command->binary = optarg;
		break;
	case BOLT:
		command->bolt = optarg;
		break;
	case FORMAT:
		command->format = format_argument(optarg);
		break;
	case IGNORE_ID:
		command->samples.stream.variants.ignore_build_id = optarg != NULL;
		break;
	case INPUT:
		add_input(parser, optarg);
		break;
	case ITRACE:
		usage_error(
			"--itrace and --spe are not supported; turn the trace into samples with "
			"`perf inject --itrace=i10000il32 --strip -i FILE -o SAMPLES`");
	case OPERAND:
		add_operand(parser, optarg);
		break;
	case 'o':
	case OUTPUT:
		command->output_path = optarg;
		break;
	case PID:
		command->samples.stream.pid =
			(int32_t)integer_argument("--pid", optarg, 0, LARGEST_PID);
		break;
	case PRINT:
		command->rank_by = print_argument(optarg);
		break;
	case QUIET:
		command->quiet = optarg != NULL;
		break;
	case READ_PRE_AGGREGATED:
		command->reads_pre_aggregated = optarg != NULL;
		break;
	case STRICT:
		command->bolt_option = optarg ? "-strict=true" : "-strict=false";
		break;
	case WEIGHT:
		take_weight(parser);
		break;
	case WRITE_PRE_AGGREGATED_OPTION:
		parser->writes_pre_aggregated = true;
		break;
	case YAML_COPY:
		command->yaml_path = optarg;
		break;
	default:
		sample_option(&command->samples, option);
	}
}

/* Under our own names, these were short for --pre-aggregated and --weight first. */
static bool
is_own_abbreviation(const char *argument)
{
	return strcmp(argument, "--p") == 0 || strcmp(argument, "--w") == 0 ||
	       text_starts_with(text_of(argument), "--w=");
}

/* Returns -1 at the end of the options. */
static int
next_any_option(const struct parser *parser)
{
	struct arguments *const arguments = &parser->command->arguments;
	const char *const next = arguments_peek(arguments);

	if (!next)
		return -1;
	if (parser->has_stock_name || !is_own_abbreviation(next)) {
		const int option = take_llvm_option(arguments, llvm_options);

		if (option)
			return option;
	}
	if (strcmp(next, "-h") == 0 || strcmp(next, "-help") == 0)
		arguments->list.items[optind] = "--help";
	else if (strcmp(next, "-version") == 0)
		arguments->list.items[optind] = "--version";
	else if (next[0] == '-' && next[1] && next[1] != '-' &&
		 (next[1] != 'o' || parser->has_stock_name))
		usage_error("the option '%s' is not supported", next);
	return next_option((int)arguments->list.count, arguments->list.items, "-o:", own_options,
			   help);
}

static void
check_options(const struct parser *parser)
{
	const struct command_line *const command = parser->command;

	if (parser->weight_text && parser->names_inputs)
		usage_error("--weight %s has no file after it", parser->weight_text);
	if (parser->is_perf2bolt && !parser->names_inputs)
		usage_error("name the recording with -p");
	if (parser->names_inputs && !command->sources.count)
		die("the directories hold no files; name some profiles");
	if (!parser->writes_pre_aggregated)
		return;
	if (command->format != WRITE_AS_READ || command->yaml_path || command->rank_by)
		usage_error("--profile-format, -w and --print do not go with --pre-aggregated");
	vec_for_each (source, &command->sources)
		if (source->weight != 1)
			usage_error("--weight does not go with --pre-aggregated");
}

void
command_line_init(struct command_line *command, int argc, char **argv)
{
	const struct text name = text_of(program_invocation_short_name);
	struct parser parser = {command, text_starts_with(name, "perf2bolt"), .weight = 1};

	parser.has_stock_name = parser.is_perf2bolt || text_starts_with(name, "merge-fdata");
	*command = (struct command_line){.samples.stream.named_ran = true};
	arguments_init(&command->arguments, argc, argv);
	/* With no arguments, this only takes note of the usage and the order of the options. */
	next_option(1, argv, "-o:", own_options, help);

	for (int option; (option = next_any_option(&parser)) != -1;)
		take_option(&parser, option);
	for (size_t i = (size_t)optind; i < command->arguments.list.count; i++)
		add_operand(&parser, command->arguments.list.items[i]);
	if (!parser.names_inputs && command->arguments.files_read)
		die("the list names no input; put some profiles in it, or '-' for standard input");
	if (!parser.names_inputs) {
		vec_push(&command->sources, (struct source){NULL, parser.weight});
		outlast_interrupt();
	}
	check_options(&parser);
	if (parser.writes_pre_aggregated)
		command->format = WRITE_PRE_AGGREGATED;
}

void
command_line_deinit(struct command_line *command)
{
	vec_deinit(&command->sources);
	arguments_deinit(&command->arguments);
}
