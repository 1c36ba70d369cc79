/* ocolos-loop: keeps the layout of a running process in step with its work. */
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/file.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/profile.h"
#include "ocolos-loop/relayout.h"
#include "ocolos-loop/round.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/workdir.h"

static const char help[] =
	"usage: ocolos-loop --pid PID [--rounds N] [--duration SECS] [--interval SECS]\n"
	"                   [--metric COMMAND] [--dir DIR] [--decay FACTOR] [--drift SHARE]\n"
	"                   [--min-branches N] [--always-swap] [--sampler NAME]\n"
	"                   [--overhead PERCENT] [--bolt PROGRAM] [--bolt-option OPTION]...\n"
	"                   [--nice N] [--verbose]\n"
	"\n"
	"Samples a running process, and swaps in a new layout when its profile has drifted.\n"
	"\n"
	"  --pid PID             the process; it needs symbols and -Wl,--emit-relocs\n"
	"  --rounds N            end after N rounds (default: when the process does)\n"
	"  --duration SECS       time for which each round samples (default 30)\n"
	"  --interval SECS       rest between rounds (default 30)\n"
	"  --metric COMMAND      prints a rising count of work; a worse layout is undone\n"
	"  --dir DIR             for profiles and layouts (default ~/.local/state/ocolos-loop/NAME)\n"
	"  --decay FACTOR        weight that the past keeps each round (default 0.5)\n"
	"  --drift SHARE         drift beyond the noise that calls for a swap (default 0.05)\n"
	"  --min-branches N      ignore a round with fewer (default 20000)\n"
	"  --always-swap         swap even if the profile has not drifted\n"
	"  --sampler NAME        perf, lbrsample or auto (the default)\n"
	"  --overhead PERCENT    passed to lbrsample\n"
	"  --bolt PROGRAM        the llvm-bolt to run (default: $LLVM_BOLT, PATH, the newest)\n"
	"  --bolt-option OPTION  passed to llvm-bolt after the safe options\n"
	"  --nice N              how far llvm-bolt's priority is lowered (default 19)\n"
	"  --verbose             show the commands\n";

enum {
	OPTION_ALWAYS_SWAP = OPTION_FIRST,
	OPTION_BOLT,
	OPTION_BOLT_OPTION,
	OPTION_DECAY,
	OPTION_DIR,
	OPTION_DRIFT,
	OPTION_DURATION,
	OPTION_INTERVAL,
	OPTION_METRIC,
	OPTION_MIN_BRANCHES,
	OPTION_NICE,
	OPTION_OVERHEAD,
	OPTION_PID,
	OPTION_ROUNDS,
	OPTION_SAMPLER,
	OPTION_VERBOSE,
};

static const struct option long_options[] = {
	{"always-swap", no_argument, NULL, OPTION_ALWAYS_SWAP},
	{"bolt", required_argument, NULL, OPTION_BOLT},
	{"bolt-option", required_argument, NULL, OPTION_BOLT_OPTION},
	{"decay", required_argument, NULL, OPTION_DECAY},
	{"dir", required_argument, NULL, OPTION_DIR},
	{"drift", required_argument, NULL, OPTION_DRIFT},
	{"duration", required_argument, NULL, OPTION_DURATION},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"metric", required_argument, NULL, OPTION_METRIC},
	{"min-branches", required_argument, NULL, OPTION_MIN_BRANCHES},
	{"nice", required_argument, NULL, OPTION_NICE},
	{"overhead", required_argument, NULL, OPTION_OVERHEAD},
	{"pid", required_argument, NULL, OPTION_PID},
	{"rounds", required_argument, NULL, OPTION_ROUNDS},
	{"sampler", required_argument, NULL, OPTION_SAMPLER},
	{"verbose", no_argument, NULL, OPTION_VERBOSE},
	COMMON_OPTIONS,
};

enum { SECONDS_A_DAY = 24 * 60 * 60, MOST_DOUBLINGS = 6 };

static enum sampler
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
	case OPTION_DRIFT:
		options->drift = decimal_argument("--drift", optarg, 0, 1);
		break;
	case OPTION_DURATION:
		options->duration = decimal_argument("--duration", optarg, 0.1, SECONDS_A_DAY);
		break;
	case OPTION_INTERVAL:
		options->interval = decimal_argument("--interval", optarg, 0, 7 * SECONDS_A_DAY);
		break;
	case OPTION_METRIC:
		options->metric = optarg;
		break;
	case OPTION_MIN_BRANCHES:
		options->min_branches = integer_argument("--min-branches", optarg, 1, UINT32_MAX);
		break;
	case OPTION_NICE:
		options->niceness = (int)integer_argument("--nice", optarg, 0, 19);
		break;
	case OPTION_OVERHEAD:
		decimal_argument("--overhead", optarg, 0.01, 100);
		options->overhead = optarg;
		break;
	case OPTION_PID:
		options->pid = (pid_t)integer_argument("--pid", optarg, 1, INT_MAX);
		break;
	case OPTION_ROUNDS:
		options->rounds = integer_argument("--rounds", optarg, 1, UINT32_MAX);
		break;
	case OPTION_SAMPLER:
		options->sampler = sampler_argument(optarg);
		break;
	case OPTION_VERBOSE:
		options->verbose = true;
		break;
	}
}

static void
parse_options(struct options *options, int argc, char **argv)
{
	for (int option; (option = next_option(argc, argv, "", long_options, help)) != -1;)
		set_option(options, option);
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
	if (!options->pid)
		usage_error("--pid is needed");
}

static bool
find_original(struct loop *loop)
{
	free(loop->original);
	loop->original = target_original(&loop->target);
	return loop->original != NULL;
}

/* Whatever is wrong for good should come out here, not round after round. */
static bool
start(struct loop *loop)
{
	const struct options *const options = loop->options;

	if (options->verbose)
		commands_show();
	loop->metric = (struct metric){options->metric, getcwd(NULL, 0), options->duration};
	if (options->metric && !loop->metric.directory)
		return fail_errno("cannot name the current directory, where --metric is to run");
	return tools_find(&loop->tools, options->bolt) &&
	       target_open(&loop->target, options->pid) && watch_init(loop->target.pidfd) &&
	       workdir_enter(loop) && find_original(loop) && relayout_init(loop) &&
	       relayout_settle(loop) && profile_choose_sampler(loop) &&
	       (!options->metric || metric_check(&loop->metric, &loop->target));
}

/* Each failure in a row doubles the rest, so that a lasting fault costs the host little. */
static bool
run(struct loop *loop)
{
	const struct options *const options = loop->options;
	unsigned failures = 0;

	for (uint64_t done = 1;; done++) {
		failures = round_run(loop) ? 0 : failures + 1;
		if (done == options->rounds)
			return failures == 0 || fail("the last round failed");
		if (!watch_rest(options->interval * exp2(fmin(failures, MOST_DOUBLINGS))) ||
		    !find_original(loop)) {
			say("%s", failure());
			return true;
		}
	}
}

static void
loop_deinit(struct loop *loop)
{
	tools_deinit(&loop->tools);
	target_deinit(&loop->target);
	close_fd(&loop->directory);
	free(loop->metric.directory);
	free(loop->original);
	free(loop->kept_layout);
	free(loop->bolt_flags);
}

int
main(int argc, char **argv)
{
	struct options options = {.duration = 30,
				  .interval = 30,
				  .decay = 0.5,
				  .drift = 0.05,
				  .min_branches = 20000,
				  .niceness = 19};
	struct loop loop = {.options = &options, .target = TARGET_INIT, .directory = -1};

	parse_options(&options, argc, argv);
	const bool succeeded = start(&loop) && run(&loop);
	loop_deinit(&loop);
	vec_deinit(&options.bolt_options);
	must(succeeded);
	return EXIT_SUCCESS;
}
