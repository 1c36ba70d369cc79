#include "ocolos-swap/retire.h"

#include <fcntl.h>

#include "ocolos-swap/inject.h"

uint64_t
resident_bytes(const struct target *target, const struct module *module)
{
	const struct mapping *const mapping = &module->mapping;
	AUTO_FREE uint8_t *states = target_page_states(target, mapping->start, mapping->end);
	uint64_t bytes = 0;

	for (size_t i = 0; states && i < (mapping->end - mapping->start) / PAGE_BYTES; i++)
		bytes += states[i] == PAGE_ABSENT ? 0 : PAGE_BYTES;
	return bytes;
}

static bool
retire(struct target *target, const struct module *module)
{
	const struct stub_arguments arguments = {
		.address = module->mapping.start,
		.size = module->mapping.end - module->mapping.start,
		.advice = MADV_DONTNEED,
	};
	int64_t result;

	if (!inject(target, STUB_ADVISE, &arguments, &result))
		return false;
	if (result)
		return fail("generation %u stays in memory: %s; has the process locked its pages?",
			    module->number, strerror((int)-result));

	/* The page cache can let go of them too, once we have and they are on disk. */
	AUTO(close_fd) int fd = proc_open_mapped_file(target->live_tid, &module->mapping);
	if (fd >= 0)
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return true;
}

bool
retire_generations(struct target *target, const struct module *active)
{
	vec_for_each (slot, &target->modules) {
		const struct module *const module = *slot;

		if (module->role == MODULE_GENERATION && module != active &&
		    resident_bytes(target, module) && !retire(target, module))
			return false;
	}
	return true;
}
