#include "lib/trusted.h"

#include <sys/stat.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/alloc.h"

static bool
check_directory(int fd, const char *name, bool is_last)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return fail_errno("cannot examine '%s'", name);
	if (S_ISLNK(status.st_mode))
		return fail("'%s' is a symbolic link; give a path that has none", name);
	if (!S_ISDIR(status.st_mode))
		return fail("'%s' is not a directory", name);
	if (status.st_uid != geteuid() && (is_last || status.st_uid != 0))
		return fail("'%s' belongs to user %u; choose a directory of your own", name,
			    status.st_uid);
	if ((status.st_mode & (S_IWGRP | S_IWOTH)) && (is_last || !(status.st_mode & S_ISVTX)))
		return fail("others can write to '%s'; choose a directory of your own", name);
	return true;
}

/* Moves *fd down to the directory `name`. */
static bool
descend(int *fd, const char *name, bool is_last)
{
	const int child = openat(*fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (child < 0)
		return fail_errno("cannot open '%s'", name);
	close(*fd);
	*fd = child;
	return check_directory(child, name, is_last);
}

/* `ret_created` tells whether the mode is still to be set: the umask has had its say in it. */
static bool
descend_last(int *fd, const char *name, enum trusted_creation creation, bool *ret_created)
{
	if (faccessat(*fd, name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
		return descend(fd, name, true);
	if (creation == TRUSTED_PROBE)
		return faccessat(*fd, ".", W_OK, AT_EACCESS) == 0 ||
		       fail_errno("cannot create '%s'", name);
	*ret_created = mkdirat(*fd, name, S_IRWXU) == 0;
	if (!*ret_created && errno != EEXIST)
		return fail_errno("cannot create '%s'", name);
	return descend(fd, name, true);
}

static bool
walk(int *fd, const char *path, enum trusted_creation creation, bool *ret_created)
{
	AUTO_FREE char *const copy = xstrdup(path);
	char *rest;
	const char *name = strtok_r(copy, "/", &rest);

	if (path[0] != '/' || !name)
		return fail("not an absolute path below the root");
	if (!check_directory(*fd, "/", false))
		return false;
	for (const char *next; (next = strtok_r(NULL, "/", &rest)); name = next)
		if (!descend(fd, name, false))
			return false;
	return descend_last(fd, name, creation, ret_created);
}

int
trusted_directory_open(const char *root, const char *path, mode_t mode,
		       enum trusted_creation creation)
{
	AUTO(close_fd) int place = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool created = false;

	if (place < 0) {
		fail_errno("cannot open %s", root);
		return -1;
	}
	if (!walk(&place, path, creation, &created)) {
		fail_context("%s", path);
		return -1;
	}
	int fd = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 && (!created || fchmod(fd, mode) == 0))
		return fd;
	fail_errno("cannot open %s", path);
	close_fd(&fd);
	return -1;
}
