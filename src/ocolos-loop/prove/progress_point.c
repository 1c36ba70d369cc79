#include "ocolos-loop/prove/progress_point.h"

#include <math.h>

#include "lib/fdata/fdata.h"
#include "ocolos-loop/run/watch.h"

enum {
	SLICES = 8, /* of a probe */
	TRIES_A_RANK =
		4, /* a rank is the functions whose calls in the profile have one power of two */
	ENOUGH_CHOICES = 6,
};

/* Seconds.  The glance is so short that a very hot function is found out before it hurts. */
static const double GLANCE = 0.002, SLICE = 0.03;
/* Calls a CPU second.  With fewer, a window holds too few of them. */
static const double LEAST_RATE = 50;
/* The share of the CPU time that counting may take. */
static const double MOST_COST = 0.25;
/* A timer's thread calls steadily too, but it is not where the time goes. */
static const double LEAST_CALLERS_SHARE = 0.5;

struct probe {
	enum { PROBE_RARE, PROBE_USABLE, PROBE_HOT } result;
	double demerit; /* how unevenly the calls follow the CPU time, plus their cost */
};

struct candidate {
	const struct function *function;
	uint64_t calls; /* in the profile */
};

struct candidates {
	struct candidate *items;
	size_t count;
	struct program *original;
};

bool
progress_point_init(struct progress_point *point, const struct workload *workload)
{
	point->workload = workload;
	point->finder.original = &point->original;
	if (!program_open(&point->original, workload->original))
		return false;
	if (!workload->function)
		return true;
	point->function = function_by_profile_name(&point->original, workload->function);
	if (!point->function) {
		AUTO_FREE char *local = xasprintf("%s/1", workload->function);

		point->function = function_by_profile_name(&point->original, local);
	}
	return point->function ||
	       fail_as(FAILURE_MISSING,
		       "--progress: there is no function '%s'; give the name of its symbol, mangled if it is C++",
		       workload->function);
}

void
progress_point_deinit(struct progress_point *point)
{
	entry_finder_deinit(&point->finder);
	program_deinit(&point->original);
}

static bool
start_counting(struct progress_point *point, const struct function *function,
	       struct call_counter *counter)
{
	const struct workload *const workload = point->workload;
	AUTO_FREE struct thread_ids processes = {0};

	return workload->list_processes(workload->context, &processes) &&
	       call_counter_init(counter, &point->finder, &processes, function);
}

static double
cost_share(const struct progress_point *point, struct call_count count)
{
	return count.calls > 0 ? count.calls * point->call_cost / count.cpu_seconds : 0;
}

/* The standard deviation of a slice's calls about what its CPU time predicts, over their mean. */
static double
unevenness(const struct call_count totals[SLICES + 1])
{
	const double calls = totals[SLICES].calls - totals[0].calls;
	const double rate = calls / (totals[SLICES].cpu_seconds - totals[0].cpu_seconds);
	double squares = 0;

	for (const struct call_count *end = totals + 1; end <= totals + SLICES; end++)
		squares += pow(end->calls - end[-1].calls -
				       rate * (end->cpu_seconds - end[-1].cpu_seconds),
			       2);
	return sqrt(squares * SLICES) / calls;
}

static bool
probe(struct progress_point *point, const struct function *function, struct probe *ret)
{
	AUTO(call_counter_deinit) struct call_counter counter = {0};
	struct call_count totals[SLICES + 1];

	if (!start_counting(point, function, &counter))
		return false;
	for (size_t i = 0; i <= SLICES; i++) {
		if (!watch_rest(i ? SLICE : GLANCE))
			return false;
		totals[i] = call_counter_read(&counter);
		if (totals[i].calls > LEAST_RATE && cost_share(point, totals[i]) > MOST_COST) {
			*ret = (struct probe){PROBE_HOT};
			return true;
		}
	}

	const struct call_count all = totals[SLICES];
	if (all.calls - totals[0].calls < fmax(SLICES, LEAST_RATE * all.cpu_seconds) ||
	    all.callers_seconds < LEAST_CALLERS_SHARE * all.cpu_seconds)
		*ret = (struct probe){PROBE_RARE};
	else
		*ret = (struct probe){PROBE_USABLE, unevenness(totals) + cost_share(point, all)};
	return true;
}

/* A function that ran was called once at least, though no sample may have seen it. */
static void
count_call(void *context, struct fdata_location from, struct fdata_location to, uint64_t count)
{
	struct candidates *const candidates = context;
	struct program *const original = candidates->original;
	const struct function *const reached =
		to.name ? function_by_profile_name(original, to.name) : NULL;

	if (!reached || !reached->symbol || function_is_fragment(reached))
		return;

	uint64_t *const calls = &candidates->items[reached - original->functions.items].calls;
	if (!to.offset && (!from.name || function_by_profile_name(original, from.name) != reached))
		*calls += count;
	*calls = *calls ?: 1;
}

static int
compare_candidates(const void *first, const void *second)
{
	const struct candidate *const a = first, *const b = second;

	return COMPARE(a->calls, b->calls) ?: COMPARE(a->function, b->function);
}

/* All functions, the least called first. */
static bool
read_candidates(struct candidates *candidates, const char *path)
{
	struct fdata *const profile = fdata_create();
	const bool read = fdata_read_file(profile, path, 1);

	candidates->items =
		xcalloc(candidates->original->functions.count, sizeof(struct candidate));
	vec_for_each (function, &candidates->original->functions)
		candidates->items[candidates->count++].function = function;
	if (read)
		fdata_visit_branches(profile, count_call, candidates);
	fdata_destroy(profile);
	vec_sort(candidates, compare_candidates);
	return read;
}

/* A profile tells only how calls compare, so this climbs from the rarest until they get costly. */
static bool
choose_from_profile(struct progress_point *point)
{
	AUTO_FREE struct candidates candidates = {.original = &point->original};
	double least_demerit = INFINITY;
	unsigned choices = 0, hot = 0;

	if (!read_candidates(&candidates, point->workload->profile))
		return false;
	for (uint64_t least = 1; least && choices < ENOUGH_CHOICES && hot < TRIES_A_RANK;
	     least *= 2) {
		const size_t first =
			count_up_to(candidates.items, candidates.count, calls, least - 1);
		const size_t count =
			count_up_to(candidates.items, candidates.count, calls, 2 * least - 1) -
			first;

		for (size_t i = 0; i < count; i += 1 + (count - 1) / TRIES_A_RANK) {
			const struct function *const function =
				candidates.items[first + i].function;
			struct probe found;

			if (!probe(point, function, &found))
				return false;
			hot += found.result == PROBE_HOT;
			choices += found.result == PROBE_USABLE;
			if (found.result == PROBE_USABLE && found.demerit < least_demerit) {
				least_demerit = found.demerit;
				point->function = function;
			}
		}
	}
	return point->function ||
	       fail_as(FAILURE_EMPTY,
		       "no function of the profile runs steadily, yet seldom enough to be counted; use --progress or --metric");
}

bool
progress_point_choose(struct progress_point *point)
{
	struct probe found;

	if (!call_counter_cost(&point->call_cost))
		return false;
	if (!point->function)
		return choose_from_profile(point);
	if (!probe(point, point->function, &found))
		return false;
	return found.result != PROBE_HOT ||
	       fail_as(FAILURE_EMPTY,
		       "%s is called so often that counting would slow the service down; name a function that runs once a request",
		       point->function->name);
}

bool
progress_point_measure(struct progress_point *point, double seconds, struct window *ret)
{
	AUTO(call_counter_deinit) struct call_counter counter = {0};

	if (!start_counting(point, point->function, &counter) || !watch_rest(seconds))
		return false;
	const struct call_count count = call_counter_read(&counter);
	*ret = (struct window){count.calls, count.cpu_seconds - count.calls * point->call_cost};
	return true;
}
