#include "ocolos-swap/swap.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "ocolos-swap/load/address.h"
#include "ocolos-swap/load/load.h"
#include "ocolos-swap/load/retire.h"
#include "ocolos-swap/load/sandbox.h"
#include "ocolos-swap/patch/frames.h"
#include "ocolos-swap/patch/pause.h"

struct report {
	size_t busy_entries, vtable_slots;
	struct pause_report pause;
	struct migration_report migration;
};

static double
milliseconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / MILLISECOND;
}

static void
print_report(const struct process *process, const struct object *generation,
	     const struct report *report)
{
	const struct patch_table *const patches =
		generation ? &generation->patches : &(struct patch_table){0};

	printf("generation %u\n", generation ? generation->number : 0);
	printf("file %s\n", generation ? generation->mapping.path : process->program.image.path);
	printf("entries_patched %zu\n", patches->entries.count - report->busy_entries);
	printf("entries_left %zu\n", patches->leftovers.count + report->busy_entries);
	printf("vtable_slots %zu\n", report->vtable_slots);
	printf("frames_moved %zu\n", report->migration.moved);
	printf("frames_left %zu\n", report->migration.left);
	printf("stacks_unread %zu\n", report->migration.unread_stacks);
	printf("threads %zu\n", report->pause.threads);
	printf("pause_ms %.3f\n", milliseconds(report->pause.longest));
	printf("hold_ms %.3f\n", milliseconds(process->longest_hold));
}

/* Switches the process to a generation that it has loaded, or with NULL to the original. */
static bool
activate(struct process *process, const struct object *generation,
	 const struct swap_options *options, bool may_inject)
{
	AUTO_FREE struct jumps present = {0};
	AUTO(patch_deinit) struct patch patch = {0};
	AUTO(vtable_patch_deinit) struct vtable_patch vtables = {0};
	struct report report = {0};
	uint64_t foreign;

	if (!jumps_read(&present, process, &foreign) ||
	    !patch_prepare(&patch, process, &present, generation) ||
	    !vtable_patch_prepare(&vtables, process, options->keep_vtables ? NULL : generation) ||
	    !pause_and_patch(process, &patch, &vtables, &report.pause))
		return false;
	report.busy_entries = patch.changes.count;
	report.vtable_slots = vtables.redirected;

	/* The switch is made.  What follows adds to its gain, and may fail without undoing it. */
	if (report.pause.stuck || !migrate_frames(process, generation, &report.migration) ||
	    (may_inject && !retire_generations(process, generation))) {
		if (!process_check_alive(process))
			return false;
		say("warning: %s", failure());
	}
	print_report(process, generation, &report);
	return true;
}

/* A generation is made from the file, so it would silently lack a probe or a live patch. */
static bool
check_text(const struct process *process)
{
	AUTO_FREE struct jumps jumps = {0};
	uint64_t foreign;

	if (!jumps_read(&jumps, process, &foreign))
		return false;
	if (!foreign)
		return true;
	const uint64_t address = foreign - process->bias;
	const struct function *const function = function_containing(&process->program, address);
	return fail("the code of process %d differs from its executable at %s+%#" PRIx64
		    "; remove the probe or patch that is there",
		    process->pid, function ? function->name : "0",
		    address - (function ? function->address : 0));
}

static bool
check_process(struct process *process, const struct generation *generation,
	      const struct swap_options *options)
{
	const enum intrusion intrusion =
		process_is_static(process) ? INTRUSION_MAP : INTRUSION_DLOPEN;
	struct placement placement;

	return process_claim(process) && objects_update(process) && check_text(process) &&
	       load_check(process) &&
	       place_generation(process, generation, options->huge_pages, &placement) &&
	       store_check(process, options->store) &&
	       confinement_check(process, intrusion, options->ignore_seccomp);
}

bool
swap_to(struct process *process, const char *bolted_path, const struct swap_options *options)
{
	AUTO(generation_deinit) struct generation generation = {0};
	AUTO(store_deinit) struct store store = STORE_INIT;
	struct object *loaded;

	if (!generation_open(&generation, &process->program, bolted_path) ||
	    !check_process(process, &generation, options))
		return false;
	if (options->check_only) {
		puts("accepted");
		return true;
	}
	if (!store_open(&store, process, options->store))
		return false;
	store_clean(&store);
	return load_generation(process, &store, &generation, options->huge_pages, &loaded) &&
	       activate(process, loaded, options, true);
}

bool
swap_back(struct process *process, const struct swap_options *options)
{
	if (!process_claim(process) || !objects_update(process) ||
	    !confinement_check(process, INTRUSION_STOP, options->ignore_seccomp))
		return false;
	/* A filter that came after the swap must not stand in the way of undoing it. */
	return activate(process, NULL, options,
			confinement_check(process, INTRUSION_ADVISE, options->ignore_seccomp));
}
