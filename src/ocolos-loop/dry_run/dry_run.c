#include "ocolos-loop/dry_run/dry_run.h"

#include <string.h>
#include <unistd.h>

#include "ocolos-loop/build/profile.h"
#include "ocolos-loop/dry_run/cpu_time.h"
#include "ocolos-loop/dry_run/prospect.h"
#include "ocolos-loop/report/events.h"
#include "ocolos-loop/report/phase.h"
#include "ocolos-loop/run/files.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/service/shares.h"

enum {
	USUAL_SECONDS = 4,
	/* Code that fits in a processor's first instruction cache has little to gain. */
	SMALL_CODE = 32 << 10,
};

/* Shares of the CPU time: for a line of its own, and for a layout to matter. */
static const double LEAST_SHOWN = 0.005, LEAST_HELPFUL = 0.2;
static const double LEAST_BUSY_CPUS = 0.02;

struct forecast {
	struct loop *loop;
	unsigned obstacles;
	double movable_share; /* of all CPU time */
	uint64_t movable_bytes;
};

static bool
check(struct forecast *forecast, const char *subject, bool passed)
{
	if (passed || watch_ending())
		return passed;

	AUTO_FREE char *line = xasprintf("obstacle: %s", failure());
	report_event("obstacle", line, TEXT_FIELD("subject", subject),
		     TEXT_FIELD("reason", failure()));
	forecast->obstacles++;
	return false;
}

static void
report_time(const char *path, double share, const char *remark, double movable)
{
	AUTO_FREE char *line = xasprintf("%5.1f%%  %s%s%s", 100 * share, basename(path),
					 remark ? ": " : "", remark ?: "");

	report_event("time", line, TEXT_FIELD("object", path), NUMBER_FIELD("share", share),
		     NUMBER_FIELD("movable", movable));
}

static void
report_held_back(const char *path, enum obstacle obstacle, const struct held_back *group)
{
	AUTO_FREE char *others = xasprintf(" (and %zu more)", group->functions - 1);
	AUTO_FREE char *line = xasprintf(
		"        %.1f%% of it stays with %s%s: %s", 100 * group->share, group->hottest,
		group->functions > 1 ? others : "", obstacle_text(obstacle));

	report_event("stays", line, TEXT_FIELD("object", path), NUMBER_FIELD("share", group->share),
		     TEXT_FIELD("reason", obstacle_name(obstacle)),
		     TEXT_FIELD("function", group->hottest));
}

static bool
examine(struct forecast *forecast, const struct file_time *file, struct build *build)
{
	struct loop *const loop = forecast->loop;
	const struct member *const user = roster_user(&loop->roster, build);
	AUTO_FREE char *root = member_own_root(user);
	AUTO(prospect_deinit) struct prospect prospect = {0};
	uint64_t branches = 0;

	phase_begin(0, "examining %s", build->name);
	if (!loop_take_on(loop, build) ||
	    !profile_add_recording(build, &loop->tools, loop->sampler.recording, root, 0,
				   &branches) ||
	    !prospect_init(&prospect, build->files[FILE_ORIGINAL], build->files[FILE_FRESH]))
		return false;

	const struct held_back *const movable = &prospect.by_obstacle[OBSTACLE_NONE];
	AUTO_FREE char *remark = xasprintf("%.1f%% of it can move, in %zu function%s of %.0f KiB",
					   100 * movable->share, movable->functions,
					   movable->functions == 1 ? "" : "s",
					   (double)prospect.movable_bytes / 1024);
	report_time(file->path, file->share, remark, movable->share);
	for (enum obstacle obstacle = OBSTACLE_NONE + 1; obstacle < OBSTACLE_COUNT; obstacle++)
		if (prospect.by_obstacle[obstacle].functions)
			report_held_back(file->path, obstacle, &prospect.by_obstacle[obstacle]);
	forecast->movable_share += file->share * movable->share;
	forecast->movable_bytes += prospect.movable_bytes;
	return true;
}

/* NULL for a file that the loop never lays out, such as the C library. */
static const struct object *
object_named(const struct roster *roster, const char *path)
{
	vec_for_each (member, &roster->members)
		vec_for_each (object, &(*member)->objects)
			if (strcmp(object->file.path, path) == 0)
				return object;
	return NULL;
}

static void
report_file(struct forecast *forecast, const struct cpu_time *time, const struct file_time *file)
{
	const struct loop *const loop = forecast->loop;
	const struct object *const object = object_named(&loop->roster, file->path);

	if (!object) {
		report_time(file->path, file->share, "is not laid out", 0);
	} else if (file->share < LEAST_BUILD_SHARE * (1 - time->kernel_share) &&
		   !object_is_named(loop->options, object)) {
		report_time(file->path, file->share, "too little to lay out", 0);
	} else if (!examine(forecast, file, object->build)) {
		report_time(file->path, file->share, NULL, 0);
		check(forecast, "file", false);
	}
}

static bool
report_cpu_time(struct forecast *forecast)
{
	struct loop *const loop = forecast->loop;
	const struct service *const service = &loop->roster.service;
	const double seconds =
		loop->options->has_duration ? loop->options->duration : USUAL_SECONDS;
	AUTO(cpu_time_deinit) struct cpu_time time = {0};

	phase_begin(seconds, "sampling");
	if (!sampler_choose(&loop->sampler, &loop->roster, &loop->tools))
		return false;
	/* Shares of time are counted in samples, so many short ones serve best. */
	loop->sampler.depth = "512";
	if (!cpu_time_measure(&time, &loop->sampler, seconds))
		return false;
	if (time.busy_cpus < LEAST_BUSY_CPUS || !time.samples)
		return fail("%s is idle; try again under its usual load%s", service->name,
			    serves_one_process(loop->options)
				    ? ", or with --children if they do its work"
				    : "");

	AUTO_FREE char *line = xasprintf("%s keeps %.2f CPUs busy:", service->name, time.busy_cpus);
	report_event("service", line, TEXT_FIELD("service", service->name),
		     NUMBER_FIELD("processes", service->processes.count),
		     NUMBER_FIELD("cpus", time.busy_cpus));
	vec_for_each (file, &time.files)
		if (file->share >= LEAST_SHOWN)
			report_file(forecast, &time, file);
	report_time("kernel", time.kernel_share, NULL, 0);
	return true;
}

static void
report_forecast(const struct forecast *forecast)
{
	const bool is_much = forecast->movable_share >= LEAST_HELPFUL;
	const bool is_promising = is_much && forecast->movable_bytes >= SMALL_CODE;
	AUTO_FREE char *line =
		xasprintf("%s to help: %.0f%% of the CPU time is in code that can move%s",
			  is_promising ? "likely" : "unlikely", 100 * forecast->movable_share,
			  is_much && !is_promising ? ", but it fits in the processor's cache" : "");

	report_event("forecast", line, NUMBER_FIELD("movable", forecast->movable_share),
		     FLAG_FIELD("promising", is_promising));
}

static void
tick(void *context)
{
	(void)context;
	phase_tick();
}

/* Each check is made if it can be, so that one run names all that must be cured. */
static void
look_into(struct forecast *forecast)
{
	struct loop *const loop = forecast->loop;
	struct roster *const roster = &loop->roster;

	watch_on_tick(tick, NULL);
	check(forecast, "bolt", tools_check_bolt(&loop->tools));
	if (!check(forecast, "process",
		   roster_lock(roster) && roster_begin(roster) &&
			   (roster->members.count ||
			    fail("%s has no process", roster->service.name))))
		return;
	check(forecast, "swap", swap_check(&loop->swapper));
	if (check(forecast, "sampling", report_cpu_time(forecast)))
		report_forecast(forecast);
}

bool
dry_run(struct loop *loop)
{
	AUTO_FREE char *directory = xasprintf("%s/ocolos-loop.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	struct forecast forecast = {loop};

	if (!mkdtemp(directory) || chdir(directory) != 0)
		return fail_errno("cannot make '%s'", directory);

	AUTO_FREE char *absolute = getcwd(NULL, 0);
	look_into(&forecast);
	phase_end();
	tree_remove(absolute ?: directory);
	if (watch_ending())
		return fail("%s", watch_ending());
	return !forecast.obstacles || fail("%u obstacle%s in the way", forecast.obstacles,
					   forecast.obstacles == 1 ? " is" : "s are");
}
