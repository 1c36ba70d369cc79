#include "ocolos-swap/load/retire.h"

#include <sys/syscall.h>

#include "ocolos-swap/load/remote_call.h"

uint64_t
resident_bytes(const struct process *process, const struct object *generation)
{
	const struct mapping *const mapping = &generation->mapping;
	AUTO_FREE uint8_t *states = process_page_states(process, mapping->start, mapping->end);
	uint64_t bytes = 0;

	for (size_t i = 0; states && i < (mapping->end - mapping->start) / PAGE_BYTES; i++)
		bytes += states[i] == PAGE_ABSENT ? 0 : PAGE_BYTES;
	return bytes;
}

static bool
discard_pages(struct remote *remote, void *context)
{
	const struct object_list *const generations = context;

	vec_for_each (generation, generations) {
		const struct mapping *const mapping = &(*generation)->mapping;
		int64_t result;

		if (!remote_call(remote,
				 &SYSTEM_CALL(madvise, mapping->start,
					      mapping->end - mapping->start, MADV_DONTNEED),
				 &result))
			return false;
		if (result)
			return fail("generation %u stays in memory: %s; has the process locked its "
				    "pages?",
				    (*generation)->number, strerror((int)-result));
	}
	return true;
}

bool
retire_generations(struct process *process, const struct object *object,
		   const struct object *active)
{
	AUTO_FREE struct object_list resident = {0};

	vec_for_each (slot, &process->objects) {
		struct object *const other = *slot;

		if (other->role == OBJECT_GENERATION && other != active &&
		    (!object || !other->owner || other->owner == object) &&
		    resident_bytes(process, other))
			vec_push(&resident, other);
	}
	return !resident.count || remote_run_if_convenient(process, discard_pages, &resident);
}
