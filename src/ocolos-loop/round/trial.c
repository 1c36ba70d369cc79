#include "ocolos-loop/round/trial.h"

#include "ocolos-loop/build/relayout.h"
#include "ocolos-loop/prove/compare.h"
#include "ocolos-loop/prove/metric_command.h"
#include "ocolos-loop/report/prometheus.h"

struct contender {
	struct build *build;
	struct choice new, old;
};

struct contest {
	struct loop *loop;
	VEC(struct contender) contenders; /* the hottest first */
};

static void
contest_deinit(struct contest *contest)
{
	vec_deinit(&contest->contenders);
}

static bool
list_processes(void *context, struct thread_ids *ret)
{
	const struct service *const service = &((struct loop *)context)->roster.service;

	ret->count = 0;
	vec_for_each (process, &service->processes)
		vec_push(ret, process->pid);
	return true;
}

static struct workload
workload_of(struct loop *loop, const struct build *build)
{
	return (struct workload){.list_processes = list_processes,
				 .context = loop,
				 .includes_children = !serves_one_process(loop->options),
				 .metric = loop->options->metric,
				 .metric_directory = loop->start_directory,
				 .function = loop->options->progress,
				 .original = build ? build->files[FILE_ORIGINAL] : NULL,
				 .profile = build ? build->files[FILE_IN_USE] : NULL};
}

bool
trial_check(struct loop *loop)
{
	const struct options *const options = loop->options;
	const struct build *const top = loop->catalog.top;
	const struct workload workload = workload_of(loop, top);

	/* A command that we have only just started cannot answer yet. */
	if (options->metric)
		return options->command || workload_check(&workload);
	if (!top || !top->is_taken_on || workload_check(&workload))
		return true;
	if (options->no_libraries)
		return false;
	say("warning: %s; only a library that gets a layout can still supply it", failure());
	return true;
}

bool
trial_is_possible(struct loop *loop)
{
	const struct workload workload = workload_of(loop, NULL);

	return metric_command_check_rising(&workload, loop->options->duration);
}

static bool
switch_to(void *context, bool new_layout)
{
	const struct contest *const contest = context;
	struct swaps swaps;

	vec_for_each (contender, &contest->contenders)
		if (!swap_build(&contest->loop->swapper, contender->build,
				new_layout ? contender->new : contender->old, &swaps))
			return false;
	return true;
}

static bool
hold(struct contest *contest, struct comparison comparison, struct verdict *ret)
{
	comparison.switch_to = switch_to;
	comparison.context = contest;
	contest->loop->swapper.is_quiet = true;
	const bool compared = compare_layouts(&comparison, ret);
	contest->loop->swapper.is_quiet = false;
	return compared;
}

bool
trial_judge(struct loop *loop, struct turn *turn, bool *ret_is_worse)
{
	struct build *const build = turn->build;
	AUTO(contest_deinit) struct contest contest = {loop};
	struct verdict verdict;

	vec_push(&contest.contenders, (struct contender){build, build->wanted, build->kept});
	if (!hold(&contest,
		  (struct comparison){workload_of(loop, build),
				      .seconds = 2 * loop->options->duration},
		  &verdict))
		return false;
	add_phrase(&turn->done, "work per CPU second %+.1f%%", 100 * (verdict.gain - 1));
	*ret_is_worse = verdict.kind == VERDICT_WORSE;
	return true;
}

/* The function of --progress may be in any of the builds. */
static bool
choose_workload(struct contest *contest, struct workload *ret)
{
	vec_for_each (contender, &contest->contenders) {
		*ret = workload_of(contest->loop, contender->build);
		if (!ret->function || workload_check(ret))
			return true;
	}
	return false;
}

static bool
give_up(const struct contest *contest)
{
	vec_for_each (contender, &contest->contenders) {
		series_add(SERIES_UNDONE, contender->build->name, 1);
		if (!relayout_reject_kept(contender->build))
			return false;
	}
	return true;
}

bool
trial_prove(struct round *round)
{
	struct loop *const loop = round->loop;
	AUTO(contest_deinit) struct contest contest = {loop};
	struct comparison comparison = {.seconds = loop->options->prove_time, .needs_figure = true};
	struct verdict verdict;

	vec_for_each (turn, &round->turns)
		if (turn->build->kept.path && roster_user(&loop->roster, turn->build))
			vec_push(&contest.contenders,
				 (struct contender){turn->build, turn->build->kept,
						    choice_of_original()});
	if (!contest.contenders.count)
		return true;
	if (choose_workload(&contest, &comparison.workload) &&
	    hold(&contest, comparison, &verdict)) {
		loop->has_proof = true;
		report_proof(&verdict);
		return verdict.kind != VERDICT_WORSE || give_up(&contest);
	}

	AUTO_FREE char *cause = xstrdup(failure());
	loop->has_proof = failure_kind() == FAILURE_EMPTY;
	report_proof(NULL);
	return switch_to(&contest, true) && (loop->has_proof || fail("%s", cause));
}
