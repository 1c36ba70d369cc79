#include "ocolos-swap/status.h"

#include <inttypes.h>
#include <stdio.h>

#include "ocolos-swap/load/retire.h"
#include "ocolos-swap/patch/entry_jumps.h"

static bool
leads_into(const struct jump *jump, const struct object *object)
{
	return jump && jump->target >= object->mapping.start && jump->target < object->mapping.end;
}

static size_t
count_jumps_into(const struct jumps *jumps, const struct object *object)
{
	size_t count = 0;

	vec_for_each (jump, jumps)
		count += leads_into(jump, object);
	return count;
}

static const char *
name_at(struct process *process, uint64_t address)
{
	const struct function *const function = function_containing(&process->program, address);

	return function ? program_profile_name(&process->program, function) : "?";
}

static size_t
count_functions(const struct process *process, struct object *object)
{
	size_t count = 0;

	if (object_read_layout(process, object))
		vec_for_each (function, &process->program.functions)
			count += layout_moved(&object->layout, function) != NULL;
	return count;
}

static void
print_generation(const struct process *process, struct object *object, const struct jumps *jumps)
{
	const size_t entries = count_jumps_into(jumps, object);

	printf("generation %u %s %" PRIx64 "-%" PRIx64 " functions %zu entries %zu "
	       "resident_kb %" PRIu64 " %s%s\n",
	       object->number, entries ? "active" : "retired", object->mapping.start,
	       object->mapping.end, count_functions(process, object), entries,
	       resident_bytes(process, object) / 1024, object->mapping.path,
	       object->mapping.deleted ? " (deleted)" : "");
}

static void
print_functions(struct process *process, const struct object *object, const struct jumps *jumps)
{
	vec_for_each (leftover, &object->patches.leftovers)
		printf("left %s %s\n", obstacle_name(leftover->obstacle),
		       name_at(process, leftover->function));
	vec_for_each (entry, &object->patches.entries) {
		const struct jump *const jump =
			jump_by_address(jumps, entry->address + process->bias);

		printf("%s %s\n", leads_into(jump, object) ? "moved" : "left unpatched",
		       name_at(process, entry->address));
	}
}

static int
compare_numbers(const void *a, const void *b)
{
	return COMPARE((*(struct object *const *)a)->number, (*(struct object *const *)b)->number);
}

bool
status_print(struct process *process)
{
	AUTO_FREE struct jumps jumps = {0};
	AUTO_VEC(struct object *) generations = {0};
	const struct object *newest_active = NULL;
	uint64_t foreign;

	if (!jumps_read(&jumps, process, &foreign))
		return false;
	vec_for_each (object, &process->objects)
		if ((*object)->role == OBJECT_GENERATION)
			vec_push(&generations, *object);
	vec_sort(&generations, compare_numbers);
	vec_for_each (object, &generations)
		if (count_jumps_into(&jumps, *object))
			newest_active = *object;

	printf("pid %d\nexecutable %s\n", process->pid, process->program.image.path);
	if (newest_active && count_jumps_into(&jumps, newest_active) < jumps.count)
		puts("active mixed");
	else
		printf("active %u\n", newest_active ? newest_active->number : 0);
	vec_for_each (object, &generations)
		print_generation(process, *object, &jumps);
	if (newest_active)
		print_functions(process, newest_active, &jumps);
	return true;
}
