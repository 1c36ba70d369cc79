#include "ocolos-swap/load/retire.h"

#include <fcntl.h>

#include "lib/base/file.h"
#include "ocolos-swap/load/remote_call.h"

uint64_t
resident_bytes(const struct process *process, const struct object *object)
{
	const struct mapping *const mapping = &object->mapping;
	AUTO_FREE uint8_t *states = process_page_states(process, mapping->start, mapping->end);
	uint64_t bytes = 0;

	for (size_t i = 0; states && i < (mapping->end - mapping->start) / PAGE_BYTES; i++)
		bytes += states[i] == PAGE_ABSENT ? 0 : PAGE_BYTES;
	return bytes;
}

static bool
retire(struct process *process, const struct object *object)
{
	const struct stub_arguments arguments = {
		.address = object->mapping.start,
		.size = object->mapping.end - object->mapping.start,
		.advice = MADV_DONTNEED,
	};
	int64_t result;

	if (!inject(process, STUB_ADVISE, &arguments, &result))
		return false;
	if (result)
		return fail("generation %u stays in memory: %s; has the process locked its pages?",
			    object->number, strerror((int)-result));

	/* The page cache can let go of them too, once we have and they are on disk. */
	AUTO(close_fd) int fd = proc_open_mapped_file(process->live_tid, &object->mapping);
	if (fd >= 0)
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return true;
}

bool
retire_generations(struct process *process, const struct object *active)
{
	vec_for_each (slot, &process->objects) {
		const struct object *const object = *slot;

		if (object->role == OBJECT_GENERATION && object != active &&
		    resident_bytes(process, object) && !retire(process, object))
			return false;
	}
	return true;
}
