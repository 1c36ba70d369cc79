#include "ocolos-swap/choose.h"

#include "lib/bolt/bolted.h"
#include "lib/bolt/find_original.h"
#include "lib/elf/build.h"

static bool
is_candidate(const struct object *object)
{
	return object->image && object->role != OBJECT_GENERATION;
}

static struct object *
match_build_id(const struct process *process, const struct image *bolted)
{
	if (build_id_is_bolted_from(bolted->build_id, process->executable->image->build_id))
		return process->executable;
	vec_for_each (object, &process->objects)
		if (is_candidate(*object) &&
		    build_id_is_bolted_from(bolted->build_id, (*object)->image->build_id))
			return *object;
	return NULL;
}

/* With no build-id, only the original can tell.  This gives NULL for one that is not mapped. */
static bool
match_segments(const struct process *process, const struct image *bolted, const char *path,
	       struct object **ret)
{
	AUTO(program_deinit) struct program original = {0};

	if (!(path ? original_open(&original, path) : original_find(&original, bolted, false)))
		return false;
	vec_for_each (object, &process->objects)
		if (!*ret && is_candidate(*object) &&
		    images_are_same_build(&original.image, (*object)->image))
			*ret = *object;
	return true;
}

bool
choose_by_bolted(struct process *process, const struct image *bolted, const char *original,
		 struct object **ret)
{
	*ret = bolted->build_id.size ? match_build_id(process, bolted) : NULL;
	/* If it is not the program's after all, the comparison with the original says why. */
	if (!*ret && image_is_executable(bolted)) {
		*ret = process->executable;
		return object_open_original(*ret, bolted, original) &&
		       (!image_is_bolted(bolted) ||
			layout_check_origin(bolted, &(*ret)->original->image, false));
	}
	if (!bolted->build_id.size && !match_segments(process, bolted, original, ret))
		return false;
	if (!*ret)
		return fail("process %d has not loaded the library that %s was made from; run "
			    "llvm-bolt on the build that it has",
			    process->pid, bolted->path);
	if (!object_may_be_swapped(*ret))
		return fail_as(
			FAILURE_UNSUPPORTED,
			"%s is the C library or the dynamic linker, whose code a swap relies "
			"on; choose another library",
			object_path(*ret));
	return true;
}

static bool
is_named(const struct object *object, const char *name)
{
	const char *const path = object_path(object);
	const char *const own = strchr(name, '/') ? path : basename(path);
	const size_t length = strlen(name);

	return strncmp(own, name, length) == 0 &&
	       (!own[length] || (own[length] == '.' && strstr(own, ".so")));
}

bool
choose_by_name(const struct process *process, const char *name, struct object **ret)
{
	*ret = NULL;
	/* After an upgrade, two builds may be mapped under one name. */
	vec_for_each (object, &process->objects)
		if (is_candidate(*object) && is_named(*object, name) &&
		    (!*ret || (*object)->generations.count))
			*ret = *object;
	return *ret || fail_as(FAILURE_MISSING,
			       "process %d has no object called '%s'; take a path from --status",
			       process->pid, name);
}
