#include "lib/perf/inode.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/file.h"

/*
 * The device is not compared: on overlayfs and Btrfs, stat(2) and the record disagree about it.
 * A linker's new output often gets the number of the file that it unlinked, but a new generation.
 */
bool
perf_inode_is_at(const struct perf_inode *inode, const char *path)
{
	struct stat status;
	long generation = 0;

	if (!perf_inode_is_known(inode) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_ino != inode->number)
		return false;

	AUTO(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return !inode->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
	       (uint32_t)generation == (uint32_t)inode->generation;
}
