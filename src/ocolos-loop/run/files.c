#include "ocolos-loop/run/files.h"

#include <fts.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/output.h"

bool
file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

bool
file_copy(int from, const char *to)
{
	AUTO(output_deinit) struct output output = {0};
	struct stat source;

	if (!output_open(&output, to, 0644))
		return false;
	if (fstat(from, &source) != 0)
		return fail_errno("cannot write '%s'", to);
	for (off_t done = 0; done < source.st_size;) {
		const ssize_t sent = sendfile(fileno(output.stream), from, &done,
					      (size_t)(source.st_size - done));

		if (sent < 0)
			return fail_errno("cannot write '%s'", to);
		if (sent == 0)
			return fail("the source of '%s' shrank while it was copied", to);
	}
	return output_commit(&output);
}

bool
file_rename(const char *from, const char *to)
{
	return rename(from, to) == 0 || fail_errno("cannot write '%s'", to);
}

/* Visits each file, and each directory after its contents; returns their size. */
static uint64_t
walk(const char *path, bool removing)
{
	FTS *const tree =
		fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	uint64_t size = 0;

	if (!tree)
		return 0;
	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_F)
			size += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
		if (removing && entry->fts_info != FTS_D)
			remove(entry->fts_accpath);
	}
	fts_close(tree);
	return size;
}

uint64_t
tree_size(const char *path)
{
	return walk(path, false);
}

void
tree_remove(const char *path)
{
	walk(path, true);
}
