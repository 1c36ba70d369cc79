#include "ocolos-swap/swap.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "ocolos-swap/choose.h"
#include "ocolos-swap/load/retire.h"
#include "ocolos-swap/load/sandbox.h"
#include "ocolos-swap/patch/frames.h"
#include "ocolos-swap/patch/patch.h"
#include "ocolos-swap/process/pause.h"

/* One swap or rollback. */
struct job {
	struct process *process;
	struct object *object;     /* NULL for all */
	struct object *generation; /* NULL for the original code */
	struct patch patch;
	struct frames_report frames;
};

static void
job_deinit(struct job *job)
{
	patch_deinit(&job->patch);
}

static double
milliseconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / MILLISECOND;
}

static void
print_report(const struct job *job)
{
	const struct object *const object = job->object ?: job->process->executable;
	const struct object *const generation = job->generation;
	const struct patch_table *const table =
		generation ? &generation->patches : &(struct patch_table){0};
	const size_t busy_entries = job->patch.changes.count;

	printf("generation %u\n", generation ? generation->number : 0);
	printf("file %s\n", object_path(generation ?: object));
	printf("entries_patched %zu\n", table->entries.count - busy_entries);
	printf("entries_left %zu\n", table->leftovers.count + busy_entries);
	printf("vtable_slots %zu\n", job->patch.slots);
	printf("frames_moved %zu\n", job->frames.moved);
	printf("frames_left %zu\n", job->frames.left);
	printf("stacks_unread %zu\n", job->frames.unread_stacks);
	printf("threads %zu\n", job->process->pauses.threads);
	printf("pause_ms %.3f\n", milliseconds(job->process->pauses.longest));
	printf("hold_ms %.3f\n", milliseconds(job->process->longest_hold));
	printf("object %s\n", object_path(object));
	printf("attempts %u\n", job->process->pauses.attempts);
	printf("stall_ms %.3f\n", milliseconds(job->process->pauses.sum));
}

/* The switch is made.  What follows adds to its gain, and may fail without undoing it. */
static bool
finish(struct job *job, bool may_borrow)
{
	struct process *const process = job->process;

	if (!frames_move(process, job->object, job->generation, &job->frames) ||
	    (may_borrow && !retire_generations(process, job->object, job->generation))) {
		if (!process_check_alive(process))
			return false;
		say("warning: %s", failure());
	}
	print_report(job);
	return true;
}

static bool
explain_foreign_change(const struct object *object, uint64_t address)
{
	const uint64_t place = address - object->bias;
	const struct function *const function =
		object->original ? function_containing(object->original, place) : NULL;

	return fail("the code of process %d differs from %s at %s+%#" PRIx64
		    "; remove the probe or patch that is there",
		    object->pid,
		    object->role == OBJECT_PROGRAM ? "its executable" : object_path(object),
		    function ? function->name : "0", place - (function ? function->address : 0));
}

static bool
explain_unloading(const struct object *object)
{
	return fail_as(FAILURE_BUSY,
		       "process %d has unloaded %s meanwhile; try again when it is back",
		       object->pid, object_path(object));
}

/* A generation is made from the file, so it would silently lack a probe or a live patch. */
static bool
check_text(const struct process *process, struct object *object, const struct image *bolted,
	   const struct swap_options *options)
{
	AUTO(redirects_deinit) struct redirects present = {0};

	if (!redirects_read(&present, process, object))
		return false;
	if (!present.foreign)
		return true;
	return object_open_original(object, bolted, options->load.original) &&
	       explain_foreign_change(object, present.foreign);
}

static bool
add_object(struct job *job, struct object *object, bool with_slots)
{
	AUTO(redirects_deinit) struct redirects present = {0};

	return redirects_read(&present, job->process, object) &&
	       patch_add(&job->patch, job->process, object, &present, job->generation, with_slots);
}

static bool
accept_if(bool checked)
{
	if (checked)
		puts("accepted");
	return checked;
}

static bool
swap_object(struct job *job, const struct image *bolted, const struct swap_options *options)
{
	struct process *const process = job->process;
	struct object *const object = job->object;

	if ((object->is_copy && !object_open_original(object, bolted, options->load.original)) ||
	    !check_text(process, object, bolted, options))
		return false;
	if (options->check_only)
		return accept_if(load_check(process, object, bolted, &options->load) &&
				 pause_check(process));
	if (!load_generation(process, object, bolted, &options->load, &job->generation))
		return false;
	if (job->generation->owner != job->object)
		return explain_unloading(job->object);
	if (!add_object(job, job->object, !options->keep_vtables) ||
	    !patch_apply(&job->patch, job->process))
		return false;
	return job->patch.unloaded ? explain_unloading(job->object) : finish(job, true);
}

bool
swap_to(struct process *process, const char *bolted_path, const struct swap_options *options)
{
	AUTO(job_deinit) struct job job = {.process = process};
	AUTO(image_deinit) struct image bolted = {0};

	if (!image_open(&bolted, bolted_path) || !process_claim(process) ||
	    !objects_update(process) ||
	    !choose_by_bolted(process, &bolted, options->load.original, &job.object))
		return false;
	if (swap_object(&job, &bolted, options))
		return true;
	return object_is_mapped(process, job.object) ? false : explain_unloading(job.object);
}

static bool
is_to_roll_back(const struct job *job, const struct object *object)
{
	return (!job->object || object == job->object) && may_have_redirects(job->process, object);
}

static bool
check_restored(const struct process *process, struct object *object)
{
	AUTO(redirects_deinit) struct redirects left = {0};

	if (!redirects_read(&left, process, object))
		return false;
	if (left.jumps.count || left.slots.count)
		return fail("%zu entries and %zu vtable slots of %s still lead into a generation; "
			    "try again",
			    left.jumps.count, left.slots.count, object_path(object));
	return !left.foreign || !object->generations.count ||
	       explain_foreign_change(object, left.foreign) ||
	       fail_context("our changes are undone, but others remain");
}

/* A library that has gone meanwhile has taken our changes with it. */
bool
swap_back(struct process *process, const char *name, const struct swap_options *options)
{
	AUTO(job_deinit) struct job job = {.process = process};

	if (!process_claim(process) || !objects_update(process) ||
	    (name && !choose_by_name(process, name, &job.object)) ||
	    !confinement_check(process, INTRUSION_STOP, options->load.ignore_seccomp))
		return false;
	vec_for_each (object, &process->objects)
		if (is_to_roll_back(&job, *object) && !add_object(&job, *object, false) &&
		    object_is_mapped(process, *object))
			return false;
	if (!patch_apply(&job.patch, process))
		return false;
	vec_for_each (object, &process->objects)
		if (is_to_roll_back(&job, *object) && !check_restored(process, *object) &&
		    object_is_mapped(process, *object))
			return false;
	/* A filter that came after the swap must not stand in the way of undoing it. */
	return finish(&job,
		      confinement_check(process, INTRUSION_ADVISE, options->load.ignore_seccomp));
}

bool
swap_check_process(struct process *process, const struct swap_options *options)
{
	return accept_if(process_claim(process) && load_check_process(process, &options->load) &&
			 pause_check(process));
}
