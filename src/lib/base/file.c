#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	READ_SIZE = 4096,
	PIPE_SIZE = 1 << 20, /* the most that Linux allows by default */
};

void
close_fd(int *fd)
{
	const int saved_errno = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved_errno;
}

bool
read_whole_file(const char *path, size_t limit, struct buffer *ret)
{
	AUTO(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char piece[READ_SIZE];

	if (fd < 0)
		return fail_errno("cannot open '%s'", path);
	for (ssize_t size; (size = read(fd, piece, sizeof(piece))) != 0;) {
		if (size < 0 && errno == EINTR)
			continue;
		if (size < 0)
			return fail_errno("cannot read '%s'", path);
		if (ret->size + (size_t)size > limit)
			return fail("'%s' is longer than the limit of %zu bytes", path, limit);
		buffer_put(ret, piece, (size_t)size);
	}
	return true;
}

char *
read_text_file(const char *path, size_t limit)
{
	AUTO(buffer_deinit) struct buffer text = {0};

	if (!read_whole_file(path, limit, &text))
		return NULL;
	buffer_put_string(&text, "");
	return xstrdup((const char *)text.data);
}

bool
write_all(int fd, const void *data, size_t size)
{
	for (const char *next = data; size;) {
		const ssize_t written = write(fd, next, size);
		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return false;
		next += written;
		size -= (size_t)written;
	}
	return true;
}

void
enlarge_pipe(int fd)
{
	(void)fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
}

void
allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}
