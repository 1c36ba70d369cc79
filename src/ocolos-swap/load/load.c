#include "ocolos-swap/load.h"

#include <sys/param.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/output.h"
#include "ocolos-swap/huge.h"
#include "ocolos-swap/inject.h"
#include "ocolos-swap/place.h"

/* The target may map something at the chosen address before the generation gets there. */
enum { ATTEMPTS = 4 };

/* libc's, if it has one: a preloaded library may wrap the function. */
static uint64_t
find_export(const struct target *target, const char *name)
{
	uint64_t found = 0;

	vec_for_each (module, &target->modules) {
		const uint64_t address = module_export(*module, name);

		if (address && (!found || (*module)->role == MODULE_LIBC))
			found = address;
	}
	return found;
}

/* dlopen() tells every unwinder and debugger.  A static program has one unwinder to tell. */
static bool
find_helpers(const struct target *target, struct stub_arguments *arguments)
{
	if (target_is_static(target)) {
		arguments->register_frame_info = target_symbol(target, "__register_frame_info");
		if (target_symbol(target, "__unw_step") ||
		    (target_symbol(target, "_Unwind_Find_FDE") && !arguments->register_frame_info))
			return fail("the unwinder in %s cannot be told of new code; link it with "
				    "libgcc's, or dynamically",
				    target->program.image.path);
		return true;
	}
	arguments->dlopen = find_export(target, "dlopen");
	arguments->dlclose = find_export(target, "dlclose");
	arguments->dlerror = find_export(target, "dlerror");
	arguments->errno_location = find_export(target, "__errno_location");
	return (arguments->dlopen && arguments->dlclose && arguments->dlerror &&
		arguments->errno_location) ||
	       fail("process %d has no dlopen; link it with -ldl", target->pid);
}

bool
load_check(const struct target *target)
{
	struct stub_arguments arguments = {0};

	return find_helpers(target, &arguments) && inject_check(target);
}

static bool
write_file(const struct target *target, const struct store *store, const char *name,
	   const struct generation *generation, const struct placement *placement)
{
	AUTO(buffer_deinit) struct buffer file = {0};

	if (!generation_build(generation, placement, &file))
		return false;
	const int fd = store_create(store, target, name);
	if (fd < 0)
		return false;
	const bool written = write_all(fd, file.data, file.size);
	if (close(fd) == 0 && written)
		return true;
	fail_errno("cannot write %s/%s", store->path, name);
	store_remove(store, name);
	return false;
}

static bool
explain(const struct target *target, const char *path, int64_t result)
{
	char message[256] = "";

	if (result < 0)
		return fail("process %d cannot load %s: %s", target->pid, path,
			    result == -EEXIST ? "the address is taken" : strerror((int)-result));
	for (size_t i = 0; i < sizeof(message) - 1; i++)
		if (!target_read(target, (uint64_t)result + i, &message[i], 1) ||
		    !isprint((unsigned char)message[i])) {
			message[i] = '\0';
			break;
		}
	return fail("process %d cannot load its generation: %s", target->pid, message);
}

static unsigned
next_number(const struct target *target)
{
	unsigned highest = 0;

	vec_for_each (module, &target->modules)
		highest = MAX(highest, (*module)->number);
	return highest + 1;
}

/* Makes sure that the process has what was meant, where it was meant, before anything jumps there.
 */
static bool
find_loaded(struct target *target, const char *name, uint64_t address, struct module **ret)
{
	if (!modules_update(target))
		return false;
	struct module *const module = module_containing(target, address);
	if (!module || module->mapping.start != address || module->bias || !module->has_plan ||
	    strcmp(basename(module->mapping.path), name) != 0)
		return fail("process %d did not load %s at its address", target->pid, name);
	*ret = module;
	return module_read_layout(target, module);
}

bool
load_generation(struct target *target, const struct store *store,
		const struct generation *generation, bool huge, struct module **ret)
{
	const enum stub_routine routine = target_is_static(target) ? STUB_MAP : STUB_DLOPEN;
	struct stub_arguments arguments = {.size = generation_size(generation, huge) - PAGE_BYTES};
	int64_t result = -EEXIST;

	for (int attempt = 0; attempt < ATTEMPTS && result == -EEXIST; attempt++) {
		struct placement placement;

		if (!modules_update(target) || !find_helpers(target, &arguments) ||
		    !place_generation(target, generation, huge, &placement))
			return false;
		AUTO_FREE char *name = store_unused_name(store, target, next_number(target));
		snprintf(arguments.path, sizeof(arguments.path), "%s/%s", store->path, name);
		arguments.address = placement.address;
		arguments.eh_frame = placement.address + generation->plan.eh_frame;
		if (!write_file(target, store, name, generation, &placement))
			return false;
		if (huge && !huge_pages_prepare(store->fd, name, arguments.size))
			say("warning: %s", failure());
		const bool ran = inject(target, routine, &arguments, &result);
		if (ran && !result)
			return find_loaded(target, name, placement.address, ret);
		if (result != -EINPROGRESS)
			store_remove(store, name);
		if (!ran)
			return false;
	}
	return explain(target, arguments.path, result);
}
