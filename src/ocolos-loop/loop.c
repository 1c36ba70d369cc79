#include "ocolos-loop/loop.h"

#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/proc/executable.h"
#include "ocolos-loop/build/relayout.h"
#include "ocolos-loop/report/phase.h"
#include "ocolos-loop/report/prometheus.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/service/scan.h"

/* The original, the kept layout and the new one, each larger than the mapped file. */
enum { ROOM_IN_FILE_SIZES = 5 };

bool
loop_init(struct loop *loop, const struct options *options)
{
	*loop = (struct loop){.options = options,
			      .start_directory = getcwd(NULL, 0),
			      .workdir.fd = -1,
			      .catalog = {.disk_limit = options->disk_limit,
					  .has_top = serves_one_process(options)},
			      .swapper = {&loop->roster, &loop->tools}};
	if (options->metric && !loop->start_directory)
		return fail("cannot name the current directory, where --metric is to run");
	return (options->rollback ? tools_find_swap(&loop->tools)
				  : tools_find(&loop->tools, options->bolt)) &&
	       roster_init(&loop->roster, options, options->rollback ? NULL : &loop->catalog) &&
	       watch_init();
}

void
loop_deinit(struct loop *loop)
{
	roster_deinit(&loop->roster);
	catalog_deinit(&loop->catalog);
	tools_deinit(&loop->tools);
	close_fd(&loop->workdir.fd);
	free(loop->start_directory);
}

/* The generation in which the one process runs its executable's kept layout, or 0. */
static uint64_t
kept_generation(const struct loop *loop)
{
	const struct build *const top = loop->catalog.top;
	const struct member *const member = top ? roster_user(&loop->roster, top) : NULL;
	const struct object *const object = member ? member_object(member, top) : NULL;

	return object && object->serial == top->kept.serial ? object->generation : 0;
}

bool
loop_save(struct loop *loop)
{
	struct state *const state = &loop->workdir.state;

	state->fingerprint = loop->catalog.top_fingerprint;
	if (!state->on_trial && !loop->swapper.is_quiet && loop->roster.members.count)
		state->generation = kept_generation(loop);
	return workdir_save(&loop->workdir);
}

static void
follow_service(struct loop *loop)
{
	roster_tick(&loop->roster);
	swap_newcomers(&loop->swapper);
	series_set(SERIES_PROCESSES, NULL, (double)loop->roster.members.count);
	/* A round will meet the same failure, and report it. */
	(void)!loop_save(loop);
}

static void
tick(void *context)
{
	struct loop *const loop = context;

	if (!loop->swapper.is_busy)
		follow_service(loop);
	phase_tick();
	prometheus_write();
}

bool
loop_take_on(struct loop *loop, struct build *build)
{
	const struct member *const member = roster_user(&loop->roster, build);
	AUTO(close_fd)
	int fd = member ? proc_open_mapped_file(member->pid, &member_object(member, build)->file)
			: -1;
	struct stat file;

	if (fd < 0)
		return !member &&
		       fail_as(FAILURE_GONE, "no process runs '%s' any more", build->name);
	if (fstat(fd, &file) != 0)
		return fail_errno("cannot examine '%s'", build->name);

	const uint64_t room = ROOM_IN_FILE_SIZES * (uint64_t)file.st_size;
	/* The default limit must not turn away the one program that the user has named. */
	if (build == loop->catalog.top && !loop->options->has_disk_limit)
		loop->catalog.disk_limit += room;
	if (!catalog_make_room(&loop->catalog, room))
		return fail_context("cannot lay out '%s'", build->name);
	phase_note("analysing %s", build->name);
	const bool taken = relayout_take_on(build, &loop->tools, fd);
	phase_note("%s", "");
	return taken;
}

/* With --library, the executable may be one that we cannot serve. */
static bool
take_on_top(struct loop *loop)
{
	const struct state *const state = &loop->workdir.state;
	struct build *const top = loop->catalog.top;

	phase_begin(0, "starting");
	if (!top->is_taken_on && !loop_take_on(loop, top))
		return loop->options->libraries.count;
	return !top->kept.path || !state->generation ||
	       swap_recognise(&loop->swapper, roster_user(&loop->roster, top), state->generation);
}

bool
loop_begin(struct loop *loop)
{
	struct state *const state = &loop->workdir.state;

	/* A second loop should hear of the first before it hears of the directory. */
	if (!roster_lock(&loop->roster) ||
	    !workdir_enter(&loop->workdir, loop->options, &loop->roster.service) ||
	    !tools_check_bolt(&loop->tools))
		return false;
	loop->catalog.top_fingerprint = state->fingerprint;
	loop->catalog.undoes_trial = state->on_trial;
	/* Until it is known what runs, a tick only shows progress. */
	loop->swapper.is_busy = true;
	watch_on_tick(tick, loop);
	if (!roster_begin(&loop->roster) || (loop->catalog.top && !take_on_top(loop)))
		return false;
	loop->swapper.is_busy = false;
	follow_service(loop);
	state->on_trial = false;
	return loop_save(loop);
}

static void
warn_of_absent_libraries(const struct loop *loop)
{
	vec_for_each (name, &loop->options->libraries) {
		bool is_mapped = false;

		vec_for_each (member, &loop->roster.members)
			vec_for_each (object, &(*member)->objects)
				is_mapped |= names_library(*name, object->file.path);
		if (!is_mapped)
			say("warning: no process maps a library called '%s' so far", *name);
	}
}

bool
loop_get_ready(struct loop *loop)
{
	if (loop->is_ready)
		return true;
	warn_of_absent_libraries(loop);
	loop->is_ready = swap_check(&loop->swapper) &&
			 sampler_choose(&loop->sampler, &loop->roster, &loop->tools);
	return loop->is_ready;
}
