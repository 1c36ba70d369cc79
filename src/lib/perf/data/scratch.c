#include "lib/perf/data/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/falloc.h>
#include <unistd.h>

void
scratch_deinit(struct scratch *scratch)
{
	close_fd(&scratch->fd);
	*scratch = (struct scratch){.fd = -1};
}

bool
scratch_append(struct scratch *scratch, struct bytes bytes)
{
	const char *const directory = getenv("TMPDIR") ?: "/tmp";

	if (scratch->fd < 0) {
		AUTO_FREE char *path = xasprintf("%s/ocolos-XXXXXX", directory);

		scratch->fd = mkostemp(path, O_CLOEXEC);
		if (scratch->fd >= 0)
			unlink(path);
	}
	scratch->size += bytes.size;
	return (scratch->fd >= 0 && write_all(scratch->fd, bytes.data, bytes.size)) ||
	       fail("cannot keep a copy in '%s' (%s); set TMPDIR to a directory with room",
		    directory, strerror(errno));
}

bool
scratch_take(struct scratch *scratch, uint64_t offset, void *out, size_t size)
{
	if (pread(scratch->fd, out, size, (off_t)offset) != (ssize_t)size)
		return fail_errno("cannot read its copy back");
	fallocate(scratch->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
		  (off_t)size);
	return true;
}
