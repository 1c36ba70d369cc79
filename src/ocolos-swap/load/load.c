#include "ocolos-swap/load/load.h"

#include <sys/param.h>

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/output.h"
#include "ocolos-swap/load/address.h"
#include "ocolos-swap/load/huge_pages.h"
#include "ocolos-swap/load/remote_call.h"

/* The target may map something at the chosen address before the generation gets there. */
enum { ATTEMPTS = 4 };

/* libc's, if it has one: a preloaded library may wrap the function. */
static uint64_t
find_export(const struct process *process, const char *name)
{
	uint64_t found = 0;

	vec_for_each (object, &process->objects) {
		const uint64_t address = object_export(*object, name);

		if (address && (!found || (*object)->role == OBJECT_LIBC))
			found = address;
	}
	return found;
}

/* dlopen() tells every unwinder and debugger.  A static program has one unwinder to tell. */
static bool
find_helpers(const struct process *process, struct stub_arguments *arguments)
{
	if (process_is_static(process)) {
		arguments->register_frame_info = process_symbol(process, "__register_frame_info");
		if (process_symbol(process, "__unw_step") ||
		    (process_symbol(process, "_Unwind_Find_FDE") &&
		     !arguments->register_frame_info))
			return fail("the unwinder in %s cannot be told of new code; link it with "
				    "libgcc's, or dynamically",
				    process->program.image.path);
		return true;
	}
	arguments->dlopen = find_export(process, "dlopen");
	arguments->dlclose = find_export(process, "dlclose");
	arguments->dlerror = find_export(process, "dlerror");
	arguments->errno_location = find_export(process, "__errno_location");
	return (arguments->dlopen && arguments->dlclose && arguments->dlerror &&
		arguments->errno_location) ||
	       fail("process %d has no dlopen; link it with -ldl", process->pid);
}

bool
load_check(const struct process *process)
{
	struct stub_arguments arguments = {0};

	return find_helpers(process, &arguments) && inject_check(process);
}

static bool
write_file(const struct process *process, const struct store *store, const char *name,
	   const struct generation *generation, const struct placement *placement)
{
	AUTO(buffer_deinit) struct buffer file = {0};

	if (!generation_build(generation, placement, &file))
		return false;
	const int fd = store_create(store, process, name);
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
explain(const struct process *process, const char *path, int64_t result)
{
	char message[256] = "";

	if (result < 0)
		return fail("process %d cannot load %s: %s", process->pid, path,
			    result == -EEXIST ? "the address is taken" : strerror((int)-result));
	for (size_t i = 0; i < sizeof(message) - 1; i++)
		if (!process_read(process, (uint64_t)result + i, &message[i], 1) ||
		    !isprint((unsigned char)message[i])) {
			message[i] = '\0';
			break;
		}
	return fail("process %d cannot load its generation: %s", process->pid, message);
}

static unsigned
next_number(const struct process *process)
{
	unsigned highest = 0;

	vec_for_each (object, &process->objects)
		highest = MAX(highest, (*object)->number);
	return highest + 1;
}

/* Makes sure that the process has what was meant, where it was meant, before anything jumps there.
 */
static bool
find_loaded(struct process *process, const char *name, uint64_t address, struct object **ret)
{
	if (!objects_update(process))
		return false;
	struct object *const object = object_containing(process, address);
	if (!object || object->mapping.start != address || object->bias || !object->has_patches ||
	    strcmp(basename(object->mapping.path), name) != 0)
		return fail("process %d did not load %s at its address", process->pid, name);
	*ret = object;
	return object_read_layout(process, object);
}

bool
load_generation(struct process *process, const struct store *store,
		const struct generation *generation, bool huge, struct object **ret)
{
	const enum stub_routine routine = process_is_static(process) ? STUB_MAP : STUB_DLOPEN;
	struct stub_arguments arguments = {.size = generation_size(generation, huge) - PAGE_BYTES};
	int64_t result = -EEXIST;

	for (int attempt = 0; attempt < ATTEMPTS && result == -EEXIST; attempt++) {
		struct placement placement;

		if (!objects_update(process) || !find_helpers(process, &arguments) ||
		    !place_generation(process, generation, huge, &placement))
			return false;
		AUTO_FREE char *name = store_unused_name(store, process, next_number(process));
		snprintf(arguments.path, sizeof(arguments.path), "%s/%s", store->path, name);
		arguments.address = placement.address;
		arguments.eh_frame = placement.address + generation->patches.eh_frame;
		if (!write_file(process, store, name, generation, &placement))
			return false;
		if (huge && !huge_pages_prepare(store->fd, name, arguments.size))
			say("warning: %s", failure());
		const bool ran = inject(process, routine, &arguments, &result);
		if (ran && !result)
			return find_loaded(process, name, placement.address, ret);
		if (result != -EINPROGRESS)
			store_remove(store, name);
		if (!ran)
			return false;
	}
	return explain(process, arguments.path, result);
}
