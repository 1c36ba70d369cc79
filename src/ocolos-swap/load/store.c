#include "ocolos-swap/load/store.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/trusted_dir.h"
#include "lib/bolt/generation_note.h"

/* Others may pass through, so that a target of another user can reach its file. */
enum { DIRECTORY_MODE = 0711, MAX_PROGRAM_NAME = 64, MAX_PATH_LENGTH = 1024 };

static char *
root_path(const char *root)
{
	return root ? xstrdup(root) : xasprintf("/var/tmp/ocolos-%u", geteuid());
}

static bool
check_volume(int fd, const char *path)
{
	struct statvfs volume;

	return fstatvfs(fd, &volume) != 0 || !(volume.f_flag & ST_NOEXEC) ||
	       fail("%s is mounted noexec; choose another --store", path);
}

/* Judges a directory that is yet to be made by the nearest of its ancestors. */
static bool
check_ancestor(int root, const char *path)
{
	AUTO_FREE char *ancestor = xasprintf(".%s", path);
	AUTO(close_fd) int fd = -1;

	for (char *slash; fd < 0 && (slash = strrchr(ancestor, '/'));) {
		*slash = '\0';
		fd = openat(root, ancestor, O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	if (faccessat(fd, ".", W_OK, AT_EACCESS) != 0)
		return fail_errno("unfit --store: cannot make '%s'", path);
	return check_volume(fd, path);
}

/* With a mode of 0 it creates nothing, and gives -1 for a directory that it could create. */
static bool
open_directory(const struct process *process, const char *path, mode_t mode, int *ret)
{
	AUTO_FREE char *its_root = xasprintf("/proc/%d/root", process->live_tid);
	AUTO(close_fd) int root = open(its_root, O_PATH | O_CLOEXEC);

	if (root < 0)
		return fail_errno("cannot open %s", its_root);
	/* dlopen() would expand $ORIGIN and its like. */
	if (path[0] != '/' || strpbrk(path, "$\n") || strlen(path) > MAX_PATH_LENGTH)
		return fail(
			"the store's path must be absolute, short and free of '$' and newlines");
	*ret = trusted_dir_open(root, path, mode);
	if (*ret >= 0)
		return check_volume(*ret, path);
	return !mode && errno == ENOENT ? check_ancestor(root, path)
					: fail_context("unfit --store");
}

bool
store_check(const struct process *process, const char *root)
{
	AUTO_FREE char *path = root_path(root);
	AUTO(close_fd) int fd = -1;

	return open_directory(process, path, 0, &fd);
}

bool
store_open(struct store *store, const struct process *process, const char *root)
{
	AUTO_FREE char *path = root_path(root);

	store->path = xasprintf("%s/%d-%" PRIu64, path, process->pid, process->stat.start_time);
	return open_directory(process, path, DIRECTORY_MODE, &store->root_fd) &&
	       open_directory(process, store->path, DIRECTORY_MODE, &store->fd);
}

void
store_deinit(struct store *store)
{
	free(store->path);
	close_fd(&store->root_fd);
	close_fd(&store->fd);
}

static bool
grant_by_acl(int fd, uid_t user)
{
	const struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = {{POSIX_ACL_XATTR_VERSION},
		 {
			 {ACL_USER_OBJ, ACL_READ, 0},
			 {ACL_USER, ACL_READ, user},
			 {ACL_GROUP_OBJ, 0, 0},
			 {ACL_MASK, ACL_READ, 0},
			 {ACL_OTHER, 0, 0},
		 }};

	return fsetxattr(fd, "system.posix_acl_access", &acl, sizeof(acl), 0) == 0;
}

/* Not for all to read: the file shows the program's code, and where in memory it lies. */
static bool
let_target_read(int fd, const struct process *process)
{
	enum { FILE_SYSTEM_ID = 3 };
	uint64_t user, group;

	if (!proc_status_number(process->live_tid, "Uid", FILE_SYSTEM_ID, &user) ||
	    !proc_status_number(process->live_tid, "Gid", FILE_SYSTEM_ID, &group))
		return false;
	if (user == geteuid() ? fchmod(fd, S_IRUSR) == 0 : grant_by_acl(fd, (uid_t)user))
		return true;
	return (fchown(fd, (uid_t)-1, (gid_t)group) == 0 && fchmod(fd, S_IRUSR | S_IRGRP) == 0) ||
	       fail_errno("cannot let user %" PRIu64 " read it", user);
}

int
store_create(const struct store *store, const struct process *process, const char *name)
{
	int fd = openat(store->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

	if (fd < 0) {
		fail_errno("cannot create %s/%s", store->path, name);
	} else if (!let_target_read(fd, process)) {
		fail_context("%s/%s", store->path, name);
		store_remove(store, name);
		close(fd);
		fd = -1;
	}
	return fd;
}

void
store_remove(const struct store *store, const char *name)
{
	unlinkat(store->fd, name, 0);
}

static DIR *
open_listing(int parent, const char *name)
{
	const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *const listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing && fd >= 0)
		close(fd);
	return listing;
}

/* The inode numbers of the generations that any process has mapped. */
static void
find_files_in_use(struct table *inodes)
{
	AUTO(maps_deinit) struct maps maps = {0};
	DIR *const processes = open_listing(AT_FDCWD, "/proc");

	if (!processes)
		return;
	for (const struct dirent *entry; (entry = readdir(processes));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && maps_read_process(&maps, pid))
			vec_for_each (mapping, &maps)
				if (generation_number_of(mapping->path))
					(void)table_get(inodes, uint64_t, &mapping->inode);
	}
	closedir(processes);
}

static bool
names_dead_process(const char *name)
{
	char *end;
	const long pid = strtol(name, &end, 10);

	if (!isdigit((unsigned char)*name) || pid > INT_MAX || *end != '-')
		return false;
	const uint64_t start_time = strtoull(end + 1, &end, 10);
	return !*end && !proc_is_alive((pid_t)pid, start_time);
}

static void
remove_unused(int root_fd, const char *name, const struct table *in_use)
{
	DIR *const files = open_listing(root_fd, name);

	if (!files)
		return;
	for (const struct dirent *entry; (entry = readdir(files));) {
		const uint64_t inode = entry->d_ino;

		if (generation_number_of(entry->d_name) && !table_find(in_use, &inode))
			unlinkat(dirfd(files), entry->d_name, 0);
	}
	closedir(files);
	unlinkat(root_fd, name, AT_REMOVEDIR);
}

void
store_clean(const struct store *store)
{
	AUTO(table_deinit) struct table in_use = {0};
	DIR *const directories = open_listing(store->root_fd, ".");
	bool searched = false;

	if (!directories)
		return;
	for (const struct dirent *entry; (entry = readdir(directories));) {
		if (!names_dead_process(entry->d_name))
			continue;
		if (!searched)
			find_files_in_use(&in_use);
		searched = true;
		remove_unused(store->root_fd, entry->d_name, &in_use);
	}
	closedir(directories);
}

static char *
file_name(const struct process *process, unsigned number)
{
	char *const name =
		xasprintf("%.*s" GENERATION_NAME_MIDDLE "%u" GENERATION_NAME_END, MAX_PROGRAM_NAME,
			  basename(process->program.image.path), number);

	for (char *letter = name; *letter; letter++)
		if (!isalnum((unsigned char)*letter) && !strchr("+-.", *letter))
			*letter = '_';
	return name;
}

/* A file that a killed swap left may be about to be loaded, so its name is never used again. */
char *
store_unused_name(const struct store *store, const struct process *process, unsigned number)
{
	for (;; number++) {
		char *const name = file_name(process, number);

		if (faccessat(store->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
			return name;
		free(name);
	}
}
