#include "lbrsample/emulator/vvar.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/file.h"

/* Newer kernels list the pages as two neighbours, [vvar] and [vvar_vclock]. */
struct vvar_range
vvar_find_range(const struct maps *maps)
{
	struct vvar_range range = {0};

	vec_for_each (mapping, maps) {
		if (strncmp(mapping->path, "[vvar", strlen("[vvar")) == 0)
			range = (struct vvar_range){range.start ?: mapping->start, mapping->end};
	}
	return range;
}

void
vvar_init(struct vvar *vvar)
{
	AUTO(maps_deinit) struct maps maps = {0};

	*vvar = (struct vvar){.pipe = {-1, -1}};
	if (maps_read_process(&maps, getpid()) && pipe2(vvar->pipe, O_CLOEXEC | O_NONBLOCK) == 0)
		vvar->ours = vvar_find_range(&maps);
}

void
vvar_deinit(struct vvar *vvar)
{
	close_fd(&vvar->pipe[0]);
	close_fd(&vvar->pipe[1]);
}

bool
vvar_read(const struct vvar *vvar, uint64_t address, void *ret, size_t size)
{
	const uint64_t ours = vvar->ours.start + (address - vvar->theirs.start);

	if (address < vvar->theirs.start || address >= vvar->theirs.end || ours >= vvar->ours.end)
		return false;
	/* Touching the page of a clock that is not in use raises SIGBUS; write(2) merely fails. */
	return write(vvar->pipe[1], (const void *)ours, size) == (ssize_t)size &&
	       read(vvar->pipe[0], ret, size) == (ssize_t)size;
}
