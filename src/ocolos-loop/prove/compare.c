#include "ocolos-loop/prove/compare.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "ocolos-loop/prove/interval.h"
#include "ocolos-loop/prove/metric_command.h"
#include "ocolos-loop/prove/progress_point.h"
#include "ocolos-loop/report/events.h"
#include "ocolos-loop/report/phase.h"
#include "ocolos-loop/report/prometheus.h"
#include "ocolos-loop/run/watch.h"

enum {
	LEAST_PAIRS = 10,     /* fewer bound nothing, so these are taken however long it takes */
	MOST_EMPTY_PAIRS = 6, /* in a row */
	WINDOWS_AT_LEAST = 4 * LEAST_PAIRS,
};

/* Seconds.  A shorter window cancels more drift, but spends more of the time on switching. */
static const double USUAL_WINDOW = 0.25;
/* The share of a window to wait after a switch, while pages and caches fill again. */
static const double SETTLING = 0.25;
static const double NARROW_ENOUGH = 1.04; /* the interval's upper end over its lower one */
static const double LEAST_CPU_SHARE = 0.001;

struct trial {
	const struct comparison *comparison;
	struct progress_point point; /* unless there is a metric */
	char *unit;
	double window;
	bool on_new_layout;
	unsigned short random[3];
	struct paired_ratio ratio;
};

static void
trial_deinit(struct trial *trial)
{
	progress_point_deinit(&trial->point);
	free(trial->unit);
}

bool
workload_check(const struct workload *workload)
{
	AUTO(progress_point_deinit) struct progress_point point = {0};

	if (workload->metric)
		return metric_command_check(workload);
	return !workload->function || progress_point_init(&point, workload);
}

static bool
choose_unit(struct trial *trial)
{
	const struct workload *const workload = &trial->comparison->workload;

	if (workload->metric) {
		trial->unit = xstrdup("metric");
		return true;
	}
	if (!progress_point_init(&trial->point, workload) || !progress_point_choose(&trial->point))
		return false;
	trial->unit = xasprintf("calls of %s", trial->point.function->name);
	return true;
}

static bool
switch_to(struct trial *trial, bool new_layout)
{
	if (trial->on_new_layout == new_layout)
		return true;
	trial->on_new_layout = new_layout;
	return trial->comparison->switch_to(trial->comparison->context, new_layout);
}

static bool
measure(struct trial *trial, bool new_layout, struct window *ret)
{
	const struct workload *const workload = &trial->comparison->workload;

	if (!switch_to(trial, new_layout) || !watch_rest(SETTLING * trial->window))
		return false;
	return workload->metric ? metric_command_measure(workload, trial->window, ret)
				: progress_point_measure(&trial->point, trial->window, ret);
}

/* A count that moves seldom needs longer windows.  Both layouts lose the pair alike. */
static bool
observe_pair(struct trial *trial, double longest_window)
{
	struct window windows[2];
	bool idle = false;

	for (unsigned empty = 0; empty < MOST_EMPTY_PAIRS; empty++) {
		const bool first = erand48(trial->random) < 0.5;

		if (!measure(trial, first, &windows[first]) ||
		    !measure(trial, !first, &windows[!first]))
			return false;

		const struct window old = windows[false], new = windows[true];
		idle = fmin(old.cpu_seconds, new.cpu_seconds) < LEAST_CPU_SHARE * trial->window;
		if (!idle && old.work > 0 && new.work > 0) {
			paired_ratio_add(&trial->ratio, new.work / new.cpu_seconds,
					 old.work / old.cpu_seconds);
			return true;
		}
		trial->window = fmin(2 * trial->window, longest_window);
	}
	return fail_as(FAILURE_EMPTY, "%s: %s", trial->unit,
		       idle ? "the target is too idle to judge"
			    : "the count stands still, so no layout could be judged");
}

static void
judge(const struct trial *trial, struct verdict *ret)
{
	const struct interval interval = paired_ratio_interval(&trial->ratio);

	*ret = (struct verdict){.kind = interval.low > 1    ? VERDICT_BETTER
					: interval.high < 1 ? VERDICT_WORSE
							    : VERDICT_UNCLEAR,
				.gain = interval.estimate,
				.low = interval.low,
				.high = interval.high,
				.pairs = trial->ratio.count};
	snprintf(ret->unit, sizeof(ret->unit), "%s", trial->unit);
}

/* A layout that is worse costs the service in every other window, so its figure can stay rough. */
static bool
is_settled(const struct comparison *comparison, const struct verdict *verdict)
{
	return verdict->high <= NARROW_ENOUGH * verdict->low || verdict->kind == VERDICT_WORSE ||
	       (verdict->kind == VERDICT_BETTER && !comparison->needs_figure);
}

bool
compare_layouts(const struct comparison *comparison, struct verdict *ret)
{
	const uint64_t start = clock_now();
	const uint64_t deadline = start + (uint64_t)(comparison->seconds * (double)SECOND);
	AUTO(trial_deinit)
	struct trial trial = {
		.comparison = comparison,
		.window = fmin(USUAL_WINDOW, comparison->seconds / WINDOWS_AT_LEAST),
		.on_new_layout = true,
		.random = {(uint16_t)start, (uint16_t)(start >> 16), (uint16_t)(start >> 32)},
	};
	const double longest_window = fmax(trial.window, comparison->seconds / (2 * LEAST_PAIRS));

	phase_begin(comparison->seconds, "comparing layouts");
	if (!choose_unit(&trial))
		return false;
	do {
		if (!observe_pair(&trial, longest_window))
			return false;
		judge(&trial, ret);
		if (ret->pairs >= LEAST_PAIRS)
			phase_note("%.2f to %.2f so far", ret->low, ret->high);
	} while (ret->pairs < LEAST_PAIRS ||
		 (!is_settled(comparison, ret) && clock_now() < deadline));
	return switch_to(&trial, ret->kind != VERDICT_WORSE);
}

void
report_proof(const struct verdict *verdict)
{
	static const char *const words[] = {[VERDICT_UNCLEAR] = "unclear",
					    [VERDICT_BETTER] = "better",
					    [VERDICT_WORSE] = "worse"};

	if (!verdict) {
		AUTO_FREE char *line = xasprintf("no proof: %s", failure());

		report_event("no_proof", line, TEXT_FIELD("reason", failure()));
		return;
	}

	/* The ends are rounded outwards, so that the interval loses nothing in print. */
	AUTO_FREE char *figure = verdict->kind == VERDICT_UNCLEAR
					 ? xstrdup("no clear change")
					 : xasprintf("gain %.2f", verdict->gain);
	AUTO_FREE char *line = xasprintf(
		"%s (%.2f to %.2f), by %s over %u pairs%s", figure, floor(100 * verdict->low) / 100,
		ceil(100 * verdict->high) / 100, verdict->unit, verdict->pairs,
		verdict->kind == VERDICT_WORSE ? ": undone" : "");

	series_set(SERIES_GAIN, NULL, verdict->gain);
	series_set(SERIES_GAIN_LOW, NULL, verdict->low);
	series_set(SERIES_GAIN_HIGH, NULL, verdict->high);
	report_event("proof", line, NUMBER_FIELD("gain", verdict->gain),
		     NUMBER_FIELD("low", verdict->low), NUMBER_FIELD("high", verdict->high),
		     TEXT_FIELD("verdict", words[verdict->kind]),
		     TEXT_FIELD("counted", verdict->unit), NUMBER_FIELD("pairs", verdict->pairs));
}
