/* ocolos-loop: keeps the layout of a running service in step with its work. */
#include <math.h>

#include "cli/cli.h"
#include "ocolos-loop/dry_run/dry_run.h"
#include "ocolos-loop/report/events.h"
#include "ocolos-loop/report/prometheus.h"
#include "ocolos-loop/round/round.h"
#include "ocolos-loop/round/trial.h"
#include "ocolos-loop/run/command.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/service/launch.h"

enum { MOST_DOUBLINGS = 6 };

/* Whatever is wrong for good should come out here, not round after round. */
static bool
start(struct loop *loop)
{
	const struct options *const options = loop->options;
	const struct roster *const roster = &loop->roster;

	if ((options->metrics_file && !prometheus_open(options->metrics_file)) || !loop_begin(loop))
		return false;
	report_event("start", NULL, TEXT_FIELD("service", roster->service.name),
		     NUMBER_FIELD("processes", roster->service.processes.count));
	if (!roster->service.processes.count && !options->selector.pid)
		say("%s has no process yet; waiting for one", roster->service.name);
	return (trial_check(loop) &&
		(!roster->members.count || options->command || loop_get_ready(loop))) ||
	       watch_ending();
}

/* Each failure in a row doubles the rest, so that a lasting fault costs the host little. */
static bool
run(struct loop *loop)
{
	const struct options *const options = loop->options;
	unsigned failures = 0;

	for (uint64_t done = 1; !watch_ending(); done++) {
		failures = round_run(loop) ? 0 : failures + 1;
		if (done == options->rounds) {
			report_event("end", NULL, TEXT_FIELD("reason", "the rounds are done"));
			return failures == 0 || fail("the last round failed");
		}
		if (!watch_rest(options->interval * exp2(fmin(failures, MOST_DOUBLINGS))))
			break;
	}
	report_event("end", NULL, TEXT_FIELD("reason", watch_ending()));
	if (!options->command)
		say("%s", watch_ending());
	return true;
}

static bool
roll_back(struct loop *loop)
{
	commands_keep_no_logs();
	if (!loop->roster.service.processes.count)
		return fail("%s has no process", loop->roster.service.name);
	return roster_lock(&loop->roster) && roster_begin(&loop->roster) &&
	       swap_all_back(&loop->swapper);
}

static bool
serve(const struct options *options)
{
	AUTO(loop_deinit) struct loop loop;

	if (!loop_init(&loop, options))
		return false;
	if (options->dry_run)
		return dry_run(&loop);
	return options->rollback ? roll_back(&loop) : start(&loop) && run(&loop);
}

int
main(int argc, char **argv)
{
	struct options options;

	options_parse(&options, argc, argv);
	if (options.command)
		options.selector = (struct selector){launch(options.command), .children = true};
	if (options.verbose)
		commands_show();
	if (options.json)
		events_use_json();

	/* A command may be over before its loop has begun. */
	const bool succeeded =
		serve(&options) ||
		(options.command && (failure_kind() == FAILURE_GONE || watch_ending()));
	prometheus_close();
	options_deinit(&options);
	must(succeeded);
	return EXIT_SUCCESS;
}
