/* lbrsample: branch samples of a running process, on a machine that cannot record branches. */
#include <stdio.h>
#include <unistd.h>

#include "cli/selector_options.h"
#include "lbrsample/launch.h"
#include "lbrsample/sampler.h"
#include "lib/base/clock.h"
#include "lib/base/output.h"
#include "lib/proc/traceable.h"

static const char help[] =
	"usage: lbrsample [--branches N] [--depth N] [--duration SECS] [--overhead PERCENT] [-o OUT]\n"
	"                 " SELECTOR_USAGE "\n"
	"\n"
	"Samples the branches that a process or a service takes, and prints them as 'perf script' would.\n"
	"\n"
	"  --branches N        stop after at least this many branches\n"
	"  --depth N           the most branches in one sample (default 2048)\n"
	"  --duration SECS     stop after this long (default: on SIGINT, or when the target exits)\n"
	"  -o, --output OUT    write there instead of to standard output\n"
	"  --overhead PERCENT  the most of the time for which threads are held (default 2)\n"
	"\n"
	"What to sample:\n" SELECTOR_HELP;

enum { DEFAULT_DEPTH = 2048, MAX_DEPTH = 16384, DEFAULT_OVERHEAD_PERCENT = 2 };
/* ocolos-swap, or another lbrsample, is a tracer for a few milliseconds at a time. */
enum { TRACER_TRIES = 200, TRACER_WAIT_US = 5000 };

struct options {
	struct sampling sampling;
	struct selector selector;
	const char *output;
	char **command;
};

static volatile sig_atomic_t interrupted;

static struct options
parse_options(int argc, char **argv)
{
	enum { BRANCHES = OPTION_FIRST, DEPTH, DURATION, OVERHEAD };
	static const struct option long_options[] = {
		{"branches", required_argument, NULL, BRANCHES},
		{"depth", required_argument, NULL, DEPTH},
		{"duration", required_argument, NULL, DURATION},
		{"output", required_argument, NULL, 'o'},
		{"overhead", required_argument, NULL, OVERHEAD},
		SELECTOR_OPTIONS,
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
		default:
			selector_option(&options.selector, option);
		}
	}
	options.command = optind < argc ? argv + optind : NULL;
	selector_check(&options.selector, options.command);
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
check_traceable(pid_t pid)
{
	if (pid == getpid())
		return fail("process %d is lbrsample itself", pid);
	for (int tries = 1; !proc_check_traceable(pid); tries++) {
		if (tries == TRACER_TRIES || failure_kind() != FAILURE_BUSY)
			return false;
		usleep(TRACER_WAIT_US);
	}
	return true;
}

static bool
find_service(struct options *options, bool keep_stdout_clean, struct service *ret)
{
	struct selector *const selector = &options->selector;

	/* A command may be over before we look, which makes it a service that has ended. */
	if (options->command)
		return launch_command(options->command, keep_stdout_clean, &selector->pid) &&
		       (service_init(ret, selector) || failure_kind() == FAILURE_GONE);
	if (!service_init(ret, selector))
		return false;
	if (!selector->pid && !ret->processes.count)
		say("%s has no process yet; waiting for one", ret->name);
	/* A server's first process may be root's while its workers are ours. */
	return !selector->pid || selector->children || check_traceable(ret->selector.pid);
}

static void
suggest_children(pid_t pid)
{
	AUTO(service_deinit) struct service tree = {0};

	if (service_init(&tree, &(struct selector){.pid = pid, .children = true}) &&
	    tree.processes.count > 1)
		say("process %d has children; if they do its work, add --children", pid);
}

static bool
run(struct options *options)
{
	AUTO(output_deinit) struct output output = {0};
	AUTO(service_deinit) struct service service = {0};
	const struct selector *const selector = &service.selector;
	struct summary summary;

	if (!output_open(&output, options->output, 0666) ||
	    !find_service(options, output.stream == stdout, &service))
		return false;
	catch_interrupts();

	struct perf_writer *const writer = perf_writer_create(fileno(output.stream));
	const bool sampled = sample_service(&options->sampling, &service, writer, &summary);
	perf_writer_destroy(writer);
	if (!sampled)
		return false;
	if (!selector->pid && !summary.found_process)
		return fail("%s had no process; check the name, and that it is running",
			    service.name);
	if (!summary.samples && summary.misses[MISSED_REFUSED])
		return fail("no busy process of %s could be sampled", service.name);
	if (!output_commit(&output))
		return false;
	summary_print(&summary);
	if (!summary.samples && selector->pid && !selector->children)
		suggest_children(selector->pid);
	return !options->command ||
	       launch_finish(selector->pid, options->command[0], summary.wait_status);
}

int
main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);

	must(run(&options));
	return EXIT_SUCCESS;
}
