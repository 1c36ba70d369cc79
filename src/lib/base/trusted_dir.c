#include "lib/base/trusted_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"

/* What a user is called outside our user name space; false if the id stands for no one user. */
static bool
map_user(uid_t user, uid_t *ret)
{
	AUTO_FREE char *map = read_text_file("/proc/self/uid_map", 1 << 16);

	*ret = user;
	for (char *next = map; next && next[strspn(next, " \n")];) {
		const unsigned long inside = strtoul(next, &next, 10);
		const unsigned long outside = strtoul(next, &next, 10);

		if (user - inside < strtoul(next, &next, 10)) {
			*ret = (uid_t)(user - inside + outside);
			return true;
		}
	}
	return !map;
}

uid_t
outer_user(void)
{
	uid_t user;

	map_user(geteuid(), &user);
	return user;
}

/* Inside a user name space, the root that owns the system's directories has no id. */
static bool
may_be_root(uid_t user)
{
	uid_t outer;

	return user == 0 || !map_user(user, &outer);
}

static bool
check(int fd, const char *path, bool last)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return fail_errno("cannot examine '%s'", path);
	errno = EPERM;
	if (S_ISLNK(status.st_mode))
		return fail("'%s' is a symbolic link; give the real path", path);
	if (!S_ISDIR(status.st_mode))
		return fail("'%s' is not a directory", path);
	if (status.st_uid != geteuid() && (last || !may_be_root(status.st_uid)))
		return fail("'%s' belongs to another user; choose a directory of your own", path);
	if (status.st_mode & (S_IWGRP | S_IWOTH) && (last || !(status.st_mode & S_ISVTX)))
		return fail(
			"others can write to '%s'; run 'chmod go-w' on it or choose another directory",
			path);
	return true;
}

/* Moves *fd down to `name`, which is the end of `path`. */
static bool
descend(int *fd, const char *name, const char *path, mode_t mode, bool last)
{
	const bool made = mode && mkdirat(*fd, name, mode) == 0;
	const int mkdir_error = mode && !made ? errno : 0;
	AUTO(close_fd) int parent = *fd;

	*fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (*fd < 0 && errno == ENOENT && mkdir_error) {
		errno = mkdir_error;
		return fail_errno("cannot make '%s'", path);
	}
	if (*fd < 0)
		return fail_errno("cannot open '%s'", path);
	return check(*fd, path, last) && (!made || fchmodat(parent, name, mode, 0) == 0 ||
					  fail_errno("cannot make '%s'", path));
}

int
trusted_dir_open(int start, const char *path, mode_t mode)
{
	AUTO(close_fd) int fd = openat(start, ".", O_PATH | O_CLOEXEC);
	const char *name = path + strspn(path, "/");

	if (fd < 0) {
		fail_errno("cannot open '%s'", path);
		return -1;
	}
	if (!check(fd, "/", !*name))
		return -1;
	while (*name) {
		const char *const end = strchrnul(name, '/');
		const char *const next = end + strspn(end, "/");
		AUTO_FREE char *so_far = xstrndup(path, (size_t)(end - path));

		if (!descend(&fd, so_far + (name - path), so_far, mode, !*next))
			return -1;
		name = next;
	}

	const int readable = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (readable < 0)
		fail_errno("cannot open '%s'", path);
	return readable;
}
