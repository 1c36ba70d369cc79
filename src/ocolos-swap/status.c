#include "ocolos-swap/status.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/bolt/generation_note.h"
#include "ocolos-swap/load/retire.h"
#include "ocolos-swap/patch/redirects.h"

static bool
leads_into(const struct redirect *jump, const struct object *generation)
{
	return jump && jump->target >= generation->code.start &&
	       jump->target < generation->code.end;
}

static size_t
count_jumps_into(const struct redirect_list *jumps, const struct object *generation)
{
	size_t count = 0;

	vec_for_each (jump, jumps)
		count += leads_into(jump, generation);
	return count;
}

static size_t
count_functions(const struct object *generation)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};
	AUTO(table_deinit) struct table functions = {0};

	if (generation->has_patches && generation_note_read(&note, generation->image))
		vec_for_each (fragment, &note.fragments)
			(void)table_get(&functions, uint64_t, &fragment->original);
	return functions.count;
}

static void
print_generation(const struct process *process, const struct object *generation, size_t entries)
{
	printf("generation %u %s %" PRIx64 "-%" PRIx64 " functions %zu entries %zu "
	       "resident_kb %" PRIu64 " %s%s\n",
	       generation->number, entries ? "active" : "retired", generation->code.start,
	       generation->code.end, count_functions(generation), entries,
	       resident_bytes(process, generation) / 1024, generation->mapping.path,
	       generation->mapping.deleted ? " (deleted)" : "");
}

/* Without the original, a function goes by its link-time address. */
static void
print_function(const struct object *object, uint64_t address)
{
	const struct function *const function =
		object->original ? function_containing(object->original, address) : NULL;

	if (function)
		puts(program_profile_name(object->original, function));
	else
		printf("%#" PRIx64 "\n", address);
}

static void
print_functions(struct object *object, const struct object *generation,
		const struct redirect_list *jumps)
{
	if (generation->has_patches && !object_open_original(object, generation->image, NULL))
		say("warning: functions are shown by address, since the original of %s is gone",
		    object_path(object));
	vec_for_each (leftover, &generation->patches.leftovers) {
		printf("left %s ", obstacle_name(leftover->obstacle));
		print_function(object, leftover->function);
	}
	vec_for_each (entry, &generation->patches.entries) {
		const struct redirect *const jump =
			redirect_by_address(jumps, entry->address + object->bias);

		fputs(leads_into(jump, generation) ? "moved " : "left unpatched ", stdout);
		print_function(object, entry->address);
	}
}

static void
print_heading(const struct object *object, const struct object *active, bool is_mixed)
{
	AUTO_FREE char *number =
		is_mixed ? xstrdup("mixed") : xasprintf("%u", active ? active->number : 0);

	if (object->role == OBJECT_PROGRAM)
		printf("executable %s\nactive %s\n", object_path(object), number);
	else
		printf("library %s %s\n", number, object_path(object));
}

/* `strays` are the generations that have no owner.  This takes out those that the object uses. */
static bool
print_object(const struct process *process, struct object *object, struct object_list *strays)
{
	AUTO(redirects_deinit) struct redirects redirects = {0};
	AUTO_FREE struct object_list generations = {0};
	const struct redirect_list *const jumps = &redirects.jumps;
	const struct object *active = NULL;
	size_t kept = 0;

	if (!redirects_read(&redirects, process, object))
		return !object_is_mapped(process, object);
	vec_for_each (stray, strays)
		if (count_jumps_into(jumps, *stray))
			vec_push(&generations, *stray);
		else
			strays->items[kept++] = *stray;
	strays->count = kept;
	vec_for_each (generation, &object->generations)
		vec_push(&generations, *generation);
	vec_for_each (generation, &generations)
		if (count_jumps_into(jumps, *generation))
			active = *generation;

	if (generations.count || object == process->executable)
		print_heading(object, active,
			      active && count_jumps_into(jumps, active) < jumps->count);
	vec_for_each (generation, &generations)
		print_generation(process, *generation, count_jumps_into(jumps, *generation));
	if (active)
		print_functions(object, active, jumps);
	return true;
}

bool
status_print(struct process *process)
{
	AUTO_FREE struct object_list strays = {0};

	vec_for_each (object, &process->objects)
		if ((*object)->role == OBJECT_GENERATION && !(*object)->owner)
			vec_push(&strays, *object);
	printf("pid %d\n", process->pid);
	if (!print_object(process, process->executable, &strays))
		return false;
	vec_for_each (object, &process->objects)
		if (*object != process->executable && may_have_redirects(process, *object) &&
		    !print_object(process, *object, &strays))
			return false;
	if (strays.count)
		puts("unowned");
	vec_for_each (stray, &strays)
		print_generation(process, *stray, 0);
	return true;
}
