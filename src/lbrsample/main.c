/* lbrsample: branch samples of a running process, on a machine that cannot record branches. */
#include <limits.h>
#include <stdio.h>

#include "cli/cli.h"
#include "lbrsample/launch.h"
#include "lbrsample/pace.h"
#include "lbrsample/sampler.h"
#include "lib/base/clock.h"
#include "lib/base/output.h"

static const char help[] =
	"usage: lbrsample [--branches N] [--depth N] [--duration SECS] [--overhead PERCENT]\n"
	"                 [-o OUT] (--pid PID | -- COMMAND ...)\n"
	"\n"
	"Samples the branches that a process takes, and prints them as 'perf script' would.\n"
	"\n"
	"  --branches N        stop after at least this many branches\n"
	"  --depth N           the most branches in one sample (default 2048)\n"
	"  --duration SECS     stop after this long (default: on SIGINT, or when the target exits)\n"
	"  -o, --output OUT    write there instead of to standard output\n"
	"  --overhead PERCENT  the most of the time for which a thread is held (default 2)\n"
	"  --pid PID           the process to sample\n";

enum { DEFAULT_DEPTH = 2048, MAX_DEPTH = 16384, DEFAULT_OVERHEAD_PERCENT = 2 };

struct options {
	struct sampling sampling;
	const char *output;
	char **command;
};

static volatile sig_atomic_t interrupted;

static struct options
parse_options(int argc, char **argv)
{
	enum { BRANCHES = OPTION_FIRST, DEPTH, DURATION, OVERHEAD, PID };
	static const struct option long_options[] = {
		{"branches", required_argument, NULL, BRANCHES},
		{"depth", required_argument, NULL, DEPTH},
		{"duration", required_argument, NULL, DURATION},
		{"output", required_argument, NULL, 'o'},
		{"overhead", required_argument, NULL, OVERHEAD},
		{"pid", required_argument, NULL, PID},
		COMMON_OPTIONS,
	};
	struct options options = {.sampling = {.overhead = DEFAULT_OVERHEAD_PERCENT / 100.0,
					       .depth = DEFAULT_DEPTH,
					       .interrupted = &interrupted}};
	struct sampling *const sampling = &options.sampling;

	for (int option; (option = next_option(argc, argv, "+o:", long_options, help)) != -1;) {
		switch (option) {
		case BRANCHES:
			sampling->branches = integer_argument("--branches", optarg, 1, INT64_MAX);
			break;
		case DEPTH:
			sampling->depth = integer_argument("--depth", optarg, 2, MAX_DEPTH);
			break;
		case DURATION:
			sampling->duration =
				(uint64_t)(decimal_argument("--duration", optarg, 0.001, 1e9) *
					   SECOND);
			break;
		case 'o':
			options.output = optarg;
			break;
		case OVERHEAD:
			sampling->overhead = decimal_argument("--overhead", optarg, 0.01, 90) / 100;
			break;
		case PID:
			sampling->pid = (pid_t)integer_argument("--pid", optarg, 1, INT_MAX);
			break;
		}
	}
	options.command = optind < argc ? argv + optind : NULL;
	if (!sampling->pid == !options.command)
		usage_error("give either --pid or a command");
	return options;
}

static void
on_interrupt(__attribute__((unused)) int number)
{
	interrupted = true;
}

/* A second signal is fatal, for when the output's reader has stopped reading. */
static void
catch_interrupts(void)
{
	const struct sigaction action = {.sa_handler = on_interrupt,
					 .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static bool
run(struct options *options)
{
	AUTO(output_deinit) struct output output = {0};
	pid_t *const pid = &options->sampling.pid;
	struct summary summary;

	if (!output_open(&output, options->output, 0666))
		return false;
	if (options->command ? !target_start(options->command, output.stream == stdout, pid)
			     : !target_check(pid))
		return false;
	catch_interrupts();

	struct perf_writer *const writer = perf_writer_create(fileno(output.stream));
	const bool sampled = sample_process(&options->sampling, writer, &summary);
	perf_writer_destroy(writer);
	if (!sampled || !output_commit(&output))
		return false;
	summary_print(&summary);
	return !options->command || target_finish(*pid, options->command[0], summary.wait_status);
}

int
main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);

	must(run(&options));
	return EXIT_SUCCESS;
}
