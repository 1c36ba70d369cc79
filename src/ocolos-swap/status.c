#include "ocolos-swap/status.h"

#include <inttypes.h>
#include <stdio.h>

#include "ocolos-swap/entries.h"
#include "ocolos-swap/retire.h"

static bool
leads_into(const struct jump *jump, const struct module *module)
{
	return jump && jump->target >= module->mapping.start && jump->target < module->mapping.end;
}

static size_t
count_jumps_into(const struct jumps *jumps, const struct module *module)
{
	size_t count = 0;

	vec_for_each (jump, jumps)
		count += leads_into(jump, module);
	return count;
}

static const char *
name_at(struct target *target, uint64_t address)
{
	const struct function *const function = function_containing(&target->program, address);

	return function ? program_profile_name(&target->program, function) : "?";
}

static size_t
count_functions(const struct target *target, struct module *module)
{
	size_t count = 0;

	if (module_read_layout(target, module))
		vec_for_each (function, &target->program.functions)
			count += layout_moved(&module->layout, function) != NULL;
	return count;
}

static void
print_generation(const struct target *target, struct module *module, const struct jumps *jumps)
{
	const size_t entries = count_jumps_into(jumps, module);

	printf("generation %u %s %" PRIx64 "-%" PRIx64 " functions %zu entries %zu "
	       "resident_kb %" PRIu64 " %s%s\n",
	       module->number, entries ? "active" : "retired", module->mapping.start,
	       module->mapping.end, count_functions(target, module), entries,
	       resident_bytes(target, module) / 1024, module->mapping.path,
	       module->mapping.deleted ? " (deleted)" : "");
}

static void
print_functions(struct target *target, const struct module *module, const struct jumps *jumps)
{
	vec_for_each (leftover, &module->plan.leftovers)
		printf("left %s %s\n", obstacle_name(leftover->obstacle),
		       name_at(target, leftover->function));
	vec_for_each (entry, &module->plan.entries) {
		const struct jump *const jump =
			jump_by_address(jumps, entry->address + target->bias);

		printf("%s %s\n", leads_into(jump, module) ? "moved" : "left unpatched",
		       name_at(target, entry->address));
	}
}

static int
compare_numbers(const void *a, const void *b)
{
	return COMPARE((*(struct module *const *)a)->number, (*(struct module *const *)b)->number);
}

bool
status_print(struct target *target)
{
	AUTO_FREE struct jumps jumps = {0};
	AUTO_VEC(struct module *) generations = {0};
	const struct module *newest_active = NULL;
	uint64_t foreign;

	if (!jumps_read(&jumps, target, &foreign))
		return false;
	vec_for_each (module, &target->modules)
		if ((*module)->role == MODULE_GENERATION)
			vec_push(&generations, *module);
	vec_sort(&generations, compare_numbers);
	vec_for_each (module, &generations)
		if (count_jumps_into(&jumps, *module))
			newest_active = *module;

	printf("pid %d\nexecutable %s\n", target->pid, target->program.image.path);
	if (newest_active && count_jumps_into(&jumps, newest_active) < jumps.count)
		puts("active mixed");
	else
		printf("active %u\n", newest_active ? newest_active->number : 0);
	vec_for_each (module, &generations)
		print_generation(target, *module, &jumps);
	if (newest_active)
		print_functions(target, newest_active, &jumps);
	return true;
}
