#include "ocolos-loop/options.h"

#include <string.h>
#include <unistd.h>

#include "cli/selector_options.h"

static const char help[] =
	"usage: ocolos-loop --pid PID [--children] [OPTION]...\n"
	"       ocolos-loop (--unit NAME | --cgroup DIR | --exe FILE) [OPTION]...\n"
	"       ocolos-loop [OPTION]... -- COMMAND ...\n"
	"\n"
	"Samples a running service, and swaps in a new layout when its profile has drifted.\n"
	"\n" SELECTOR_HELP
	"  --library NAME      lay out this library (default: those with 5% of the user time)\n"
	"  --no-libraries      lay out executables only\n"
	"\n"
	"  --dry-run           say whether it would help and what is in the way; change nothing\n"
	"  --rollback          put every process back on its original code\n"
	"  --rounds N          end after N rounds (default: when the service does)\n"
	"  --duration SECS     time for which each round samples (default 30; the first, less)\n"
	"  --interval SECS     rest between rounds (default 30)\n"
	"  --decay FACTOR      weight that the past keeps each round (default 0.5)\n"
	"  --drift SHARE       drift beyond the noise that calls for a swap (default 0.05)\n"
	"  --min-branches N    ignore a round with fewer (default 20000)\n"
	"  --always-swap       swap even if the profile has not drifted\n"
	"\n"
	"  --prove             measure the gain over the original; a worse layout is undone\n"
	"  --prove-time SECS   the most that a proof takes (default 60)\n"
	"  --progress FUNCTION  prove it by counting calls of this function\n"
	"  --metric COMMAND    prints a rising count of work; a worse layout is undone\n"
	"\n"
	"  --sampler NAME      perf, lbrsample or auto (the default)\n"
	"  --overhead PERCENT  passed to lbrsample\n"
	"  --bolt PROGRAM      the llvm-bolt to run (default: $LLVM_BOLT, PATH, the newest)\n"
	"  --bolt-option OPTION  passed to llvm-bolt after the safe options\n"
	"  --nice N            how far llvm-bolt's priority is lowered (default: 19, if it can run)\n"
	"  --store DIR         passed to ocolos-swap\n"
	"  --ignore-seccomp    passed to ocolos-swap\n"
	"  --dir DIR           for profiles and layouts (default ~/.local/state/ocolos-loop/NAME)\n"
	"  --disk-limit MB     the most that it may hold (default 4096)\n"
	"\n"
	"  --json              print events as JSON, one a line\n"
	"  --metrics-file FILE  keep figures there for Prometheus\n"
	"  --verbose           show the commands\n";

enum {
	OPTION_ALWAYS_SWAP = OPTION_FIRST,
	OPTION_BOLT,
	OPTION_BOLT_OPTION,
	OPTION_DECAY,
	OPTION_DIR,
	OPTION_DISK_LIMIT,
	OPTION_DRIFT,
	OPTION_DRY_RUN,
	OPTION_DURATION,
	OPTION_IGNORE_SECCOMP,
	OPTION_INTERVAL,
	OPTION_JSON,
	OPTION_LIBRARY,
	OPTION_METRIC,
	OPTION_METRICS_FILE,
	OPTION_MIN_BRANCHES,
	OPTION_NICE,
	OPTION_NO_LIBRARIES,
	OPTION_OVERHEAD,
	OPTION_PROGRESS,
	OPTION_PROVE,
	OPTION_PROVE_TIME,
	OPTION_ROLLBACK,
	OPTION_ROUNDS,
	OPTION_SAMPLER,
	OPTION_STORE,
	OPTION_VERBOSE,
};

static const struct option long_options[] = {
	{"always-swap", no_argument, NULL, OPTION_ALWAYS_SWAP},
	{"bolt", required_argument, NULL, OPTION_BOLT},
	{"bolt-option", required_argument, NULL, OPTION_BOLT_OPTION},
	{"decay", required_argument, NULL, OPTION_DECAY},
	{"dir", required_argument, NULL, OPTION_DIR},
	{"disk-limit", required_argument, NULL, OPTION_DISK_LIMIT},
	{"drift", required_argument, NULL, OPTION_DRIFT},
	{"dry-run", no_argument, NULL, OPTION_DRY_RUN},
	{"duration", required_argument, NULL, OPTION_DURATION},
	{"ignore-seccomp", no_argument, NULL, OPTION_IGNORE_SECCOMP},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"json", no_argument, NULL, OPTION_JSON},
	{"library", required_argument, NULL, OPTION_LIBRARY},
	{"metric", required_argument, NULL, OPTION_METRIC},
	{"metrics-file", required_argument, NULL, OPTION_METRICS_FILE},
	{"min-branches", required_argument, NULL, OPTION_MIN_BRANCHES},
	{"nice", required_argument, NULL, OPTION_NICE},
	{"no-libraries", no_argument, NULL, OPTION_NO_LIBRARIES},
	{"overhead", required_argument, NULL, OPTION_OVERHEAD},
	{"progress", required_argument, NULL, OPTION_PROGRESS},
	{"prove", no_argument, NULL, OPTION_PROVE},
	{"prove-time", required_argument, NULL, OPTION_PROVE_TIME},
	{"rollback", no_argument, NULL, OPTION_ROLLBACK},
	{"rounds", required_argument, NULL, OPTION_ROUNDS},
	{"sampler", required_argument, NULL, OPTION_SAMPLER},
	{"store", required_argument, NULL, OPTION_STORE},
	{"verbose", no_argument, NULL, OPTION_VERBOSE},
	SELECTOR_OPTIONS,
	COMMON_OPTIONS,
};

enum { SECONDS_A_DAY = 24 * 60 * 60, LBRSAMPLE_MOST_OVERHEAD = 90 };

static const struct options defaults = {
	.duration = 30,
	.interval = 30,
	.decay = 0.5,
	.drift = 0.05,
	.min_branches = 20000,
	.niceness = 19,
	.disk_limit = UINT64_C(4096) << 20,
	.prove_time = 60,
};

static enum sampler_kind
sampler_argument(const char *name)
{
	if (strcmp(name, "perf") == 0)
		return SAMPLER_PERF;
	if (strcmp(name, "lbrsample") == 0)
		return SAMPLER_LBRSAMPLE;
	if (strcmp(name, "auto") != 0)
		usage_error("--sampler takes perf, lbrsample or auto, not '%s'", name);
	return SAMPLER_AUTO;
}

static void
set_option(struct options *options, int option)
{
	switch (option) {
	case OPTION_ALWAYS_SWAP:
		options->always_swap = true;
		break;
	case OPTION_BOLT:
		options->bolt = optarg;
		break;
	case OPTION_BOLT_OPTION:
		vec_push(&options->bolt_options, optarg);
		break;
	case OPTION_DECAY:
		options->decay = decimal_argument("--decay", optarg, 0, 0.99);
		break;
	case OPTION_DIR:
		options->directory = optarg;
		break;
	case OPTION_DISK_LIMIT:
		options->disk_limit = integer_argument("--disk-limit", optarg, 1, UINT32_MAX) << 20;
		options->has_disk_limit = true;
		break;
	case OPTION_DRIFT:
		options->drift = decimal_argument("--drift", optarg, 0, 1);
		break;
	case OPTION_DRY_RUN:
		options->dry_run = true;
		break;
	case OPTION_DURATION:
		options->duration = decimal_argument("--duration", optarg, 0.1, SECONDS_A_DAY);
		options->has_duration = true;
		break;
	case OPTION_IGNORE_SECCOMP:
		options->ignore_seccomp = true;
		break;
	case OPTION_INTERVAL:
		options->interval = decimal_argument("--interval", optarg, 0, 7 * SECONDS_A_DAY);
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case OPTION_LIBRARY:
		vec_push(&options->libraries, optarg);
		break;
	case OPTION_METRIC:
		options->metric = optarg;
		break;
	case OPTION_METRICS_FILE:
		options->metrics_file = optarg;
		break;
	case OPTION_MIN_BRANCHES:
		options->min_branches = integer_argument("--min-branches", optarg, 1, UINT32_MAX);
		break;
	case OPTION_NICE:
		options->niceness = (int)integer_argument("--nice", optarg, 0, 19);
		options->has_niceness = true;
		break;
	case OPTION_NO_LIBRARIES:
		options->no_libraries = true;
		break;
	case OPTION_OVERHEAD:
		decimal_argument("--overhead", optarg, 0.01, LBRSAMPLE_MOST_OVERHEAD);
		options->overhead = optarg;
		break;
	case OPTION_PROGRESS:
		options->progress = optarg;
		options->prove = true;
		break;
	case OPTION_PROVE:
		options->prove = true;
		break;
	case OPTION_PROVE_TIME:
		options->prove_time = decimal_argument("--prove-time", optarg, 0.1, SECONDS_A_DAY);
		options->prove = true;
		break;
	case OPTION_ROLLBACK:
		options->rollback = true;
		break;
	case OPTION_ROUNDS:
		options->rounds = integer_argument("--rounds", optarg, 1, UINT32_MAX);
		break;
	case OPTION_SAMPLER:
		options->sampler = sampler_argument(optarg);
		break;
	case OPTION_STORE:
		options->store = optarg;
		break;
	case OPTION_VERBOSE:
		options->verbose = true;
		break;
	default:
		selector_option(&options->selector, option);
	}
}

/* The loop leaves the current directory.  Links are not resolved, as an upgrade may turn them. */
static char *
make_absolute(const char **path)
{
	AUTO_FREE char *here = *path && **path != '/' ? getcwd(NULL, 0) : NULL;
	char *const absolute = here ? xasprintf("%s/%s", here, *path) : NULL;

	*path = absolute ?: *path;
	return absolute;
}

void
options_parse(struct options *options, int argc, char **argv)
{
	*options = defaults;
	for (int option; (option = next_option(argc, argv, "+", long_options, help)) != -1;)
		set_option(options, option);
	if (optind < argc && strcmp(argv[optind - 1], "--") != 0)
		usage_error("unexpected argument '%s'; a command follows --", argv[optind]);
	options->command = optind < argc ? argv + optind : NULL;
	selector_check(&options->selector, options->command);
	if (options->command && (options->rollback || options->dry_run))
		usage_error("--rollback and --dry-run are for a service that is running");
	if (options->rollback && options->dry_run)
		usage_error("give either --rollback or --dry-run");
	if (options->no_libraries && options->libraries.count)
		usage_error("give either --library or --no-libraries");
	if (options->metric && options->progress)
		usage_error("give either --metric or --progress");
	options->owned_path = make_absolute(options->selector.exe ? &options->selector.exe
								  : &options->selector.cgroup);
}

void
options_deinit(struct options *options)
{
	free(options->owned_path);
	vec_deinit(&options->libraries);
	vec_deinit(&options->bolt_options);
}
