#include "ocolos-swap/swap.h"

#include <inttypes.h>
#include <stdio.h>

#include "ocolos-swap/confinement.h"
#include "ocolos-swap/load.h"
#include "ocolos-swap/migrate.h"
#include "ocolos-swap/pause.h"
#include "ocolos-swap/place.h"
#include "ocolos-swap/retire.h"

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
print_report(const struct target *target, const struct module *generation,
	     const struct report *report)
{
	const struct plan *const plan = generation ? &generation->plan : &(struct plan){0};

	printf("generation %u\n", generation ? generation->number : 0);
	printf("file %s\n", generation ? generation->mapping.path : target->program.image.path);
	printf("entries_patched %zu\n", plan->entries.count - report->busy_entries);
	printf("entries_left %zu\n", plan->leftovers.count + report->busy_entries);
	printf("vtable_slots %zu\n", report->vtable_slots);
	printf("frames_moved %zu\n", report->migration.moved);
	printf("frames_left %zu\n", report->migration.left);
	printf("stacks_unread %zu\n", report->migration.unread_stacks);
	printf("threads %zu\n", report->pause.threads);
	printf("pause_ms %.3f\n", milliseconds(report->pause.longest));
	printf("hold_ms %.3f\n", milliseconds(target->longest_hold));
}

/* Switches the process to a generation that it has loaded, or with NULL to the original. */
static bool
activate(struct target *target, const struct module *generation, const struct swap_options *options,
	 bool may_inject)
{
	AUTO_FREE struct jumps present = {0};
	AUTO(patch_deinit) struct patch patch = {0};
	AUTO(vtable_patch_deinit) struct vtable_patch vtables = {0};
	struct report report = {0};
	uint64_t foreign;

	if (!jumps_read(&present, target, &foreign) ||
	    !patch_prepare(&patch, target, &present, generation) ||
	    !vtable_patch_prepare(&vtables, target, options->keep_vtables ? NULL : generation) ||
	    !pause_and_patch(target, &patch, &vtables, &report.pause))
		return false;
	report.busy_entries = patch.changes.count;
	report.vtable_slots = vtables.redirected;

	/* The switch is made.  What follows adds to its gain, and may fail without undoing it. */
	if (report.pause.stuck || !migrate_frames(target, generation, &report.migration) ||
	    (may_inject && !retire_generations(target, generation))) {
		if (!target_check_alive(target))
			return false;
		say("warning: %s", failure());
	}
	print_report(target, generation, &report);
	return true;
}

/* A generation is made from the file, so it would silently lack a probe or a live patch. */
static bool
check_text(const struct target *target)
{
	AUTO_FREE struct jumps jumps = {0};
	uint64_t foreign;

	if (!jumps_read(&jumps, target, &foreign))
		return false;
	if (!foreign)
		return true;
	const uint64_t address = foreign - target->bias;
	const struct function *const function = function_containing(&target->program, address);
	return fail("the code of process %d differs from its executable at %s+%#" PRIx64
		    "; remove the probe or patch that is there",
		    target->pid, function ? function->name : "0",
		    address - (function ? function->address : 0));
}

static bool
check_process(struct target *target, const struct generation *generation,
	      const struct swap_options *options)
{
	const enum intrusion intrusion =
		target_is_static(target) ? INTRUSION_MAP : INTRUSION_DLOPEN;
	struct placement placement;

	return target_claim(target) && modules_update(target) && check_text(target) &&
	       load_check(target) &&
	       place_generation(target, generation, options->huge_pages, &placement) &&
	       store_check(target, options->store) &&
	       confinement_check(target, intrusion, options->ignore_seccomp);
}

bool
swap_to(struct target *target, const char *bolted_path, const struct swap_options *options)
{
	AUTO(generation_deinit) struct generation generation = {0};
	AUTO(store_deinit) struct store store = STORE_INIT;
	struct module *loaded;

	if (!generation_open(&generation, &target->program, bolted_path) ||
	    !check_process(target, &generation, options))
		return false;
	if (options->check_only) {
		puts("accepted");
		return true;
	}
	if (!store_open(&store, target, options->store))
		return false;
	store_clean(&store);
	return load_generation(target, &store, &generation, options->huge_pages, &loaded) &&
	       activate(target, loaded, options, true);
}

bool
swap_back(struct target *target, const struct swap_options *options)
{
	if (!target_claim(target) || !modules_update(target) ||
	    !confinement_check(target, INTRUSION_STOP, options->ignore_seccomp))
		return false;
	/* A filter that came after the swap must not stand in the way of undoing it. */
	return activate(target, NULL, options,
			confinement_check(target, INTRUSION_ADVISE, options->ignore_seccomp));
}
