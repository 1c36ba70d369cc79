#include <sys/mman.h>

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "probe.h"

_Atomic uint64_t *
probe_counter(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, sizeof(uint64_t)) < 0)
		err(1, "%s", path);
	void *counter = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (counter == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return counter;
}
