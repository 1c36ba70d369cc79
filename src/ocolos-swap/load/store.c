#include "ocolos-swap/load/store.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/trusted_dir.h"
#include "lib/bolt/generation_note.h"
#include "ocolos-swap/load/store_trim.h"

/* Others may pass through, so that a target of another user can reach its file. */
enum { DIRECTORY_MODE = 0711, MAX_OBJECT_NAME = 64, MAX_PATH_LENGTH = 1024 };

static bool
is_same_file(int a_directory, const char *a, int b_directory, const char *b)
{
	struct stat first, second;

	return fstatat(a_directory, a, &first, 0) == 0 &&
	       fstatat(b_directory, b, &second, 0) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static bool
shares_with_us(const struct process *process, const char *what)
{
	AUTO_FREE char *its = xasprintf("/proc/%d/%s", process->live_tid, what);
	AUTO_FREE char *ours = xasprintf("/proc/self/%s", what);

	return access(ours, F_OK) != 0 || is_same_file(AT_FDCWD, its, AT_FDCWD, ours);
}

static int
open_root_of(const struct process *process)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/root", process->live_tid);

	return open(path, O_PATH | O_CLOEXEC);
}

/* The longest part of the store's path that exists, relative to the view; to be freed. */
static char *
existing_part(const struct store *store)
{
	char *const path = xasprintf(".%s", store->root);

	for (char *slash;
	     faccessat(store->view, path, F_OK, 0) != 0 && (slash = strrchr(path, '/'));)
		*slash = '\0';
	return path;
}

/* Leaves -1 in `ret` for a directory that is yet to be made. */
static bool
open_if_present(const struct store *store, const char *path, int *ret)
{
	*ret = trusted_dir_open(store->view, path, 0);
	return *ret >= 0 || errno == ENOENT || fail_context("unfit --store");
}

static void
close_directories(struct store *store)
{
	int *const fds[] = {&store->view, &store->volume, &store->root_fd, &store->fd,
			    &store->shared_fd};

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		close_fd(fds[i]);
		*fds[i] = -1;
	}
}

/* Takes over `view`. */
static bool
open_in_view(struct store *store, int view)
{
	AUTO_FREE char *shared = xasprintf("%s/" STORE_SHARED, store->root);
	struct statvfs volume;

	close_directories(store);
	store->view = view;
	if (!open_if_present(store, store->root, &store->root_fd) ||
	    !open_if_present(store, store->path, &store->fd) ||
	    !open_if_present(store, shared, &store->shared_fd))
		return false;
	AUTO_FREE char *existing = existing_part(store);
	store->volume = openat(view, existing, O_RDONLY | O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (faccessat(store->volume, ".", W_OK, AT_EACCESS) != 0)
		return fail_errno("unfit --store: cannot make '%s'", store->path);
	return fstatvfs(store->volume, &volume) != 0 || !(volume.f_flag & ST_NOEXEC) ||
	       fail_as(FAILURE_UNSUPPORTED, "%s is mounted noexec; choose another --store",
		       store->root);
}

/* Whoever owns another user name space can mount what they like in it. */
static bool
choose_view(struct store *store, const struct process *process, bool was_named)
{
	if (shares_with_us(process, "ns/user")) {
		if (open_in_view(store, open_root_of(process)))
			return true;
		if ((was_named && failure_kind() == FAILURE_UNSUPPORTED) ||
		    (shares_with_us(process, "ns/mnt") && shares_with_us(process, "root")))
			return false;
	}
	return open_in_view(store, open("/", O_PATH | O_CLOEXEC));
}

static bool
may_search(const struct store *store, int root, const char *path)
{
	struct stat status;

	return fstatat(root, path, &status, 0) == 0 &&
	       status.st_mode & (status.st_uid == store->user    ? S_IXUSR
				 : status.st_gid == store->group ? S_IXGRP
								 : S_IXOTH);
}

static bool
is_reachable(const struct store *store, const struct process *process)
{
	AUTO(close_fd) int root = open_root_of(process);
	AUTO_FREE char *path = existing_part(store);
	bool reachable = is_same_file(root, path, store->volume, ".");

	for (char *slash; reachable && (slash = strrchr(path, '/')); *slash = '\0')
		reachable = may_search(store, root, path);
	return reachable;
}

bool
store_open(struct store *store, const struct process *process, const char *root)
{
	enum { FILE_SYSTEM_ID = 3 };
	uint64_t user, group;

	store->root = root ? xstrdup(root) : xasprintf("/var/tmp/ocolos-%u", outer_user());
	store->path =
		xasprintf("%s/%d-%" PRIu64, store->root, process->pid, process->stat.start_time);
	/* A program may give dlopen() the path, which would expand $ORIGIN and its like. */
	if (*store->root != '/' || strpbrk(store->root, "$\n") ||
	    strlen(store->root) > MAX_PATH_LENGTH)
		return fail(
			"the store's path must be absolute, short and free of '$' and newlines");
	if (!proc_status_number(process->live_tid, "Uid", FILE_SYSTEM_ID, &user) ||
	    !proc_status_number(process->live_tid, "Gid", FILE_SYSTEM_ID, &group) ||
	    !choose_view(store, process, root != NULL))
		return false;
	store->user = (uid_t)user;
	store->group = (gid_t)group;
	store->is_reachable = is_reachable(store, process);
	return true;
}

void
store_deinit(struct store *store)
{
	free(store->root);
	free(store->path);
	close_directories(store);
}

static bool
make_directory(const struct store *store, const char *path, mode_t mode, int *fd)
{
	if (*fd < 0)
		*fd = trusted_dir_open(store->view, path, mode);
	return *fd >= 0 || fail_context("unfit --store");
}

static bool
make_directories(struct store *store)
{
	AUTO_FREE char *shared = xasprintf("%s/" STORE_SHARED, store->root);

	return make_directory(store, store->root, DIRECTORY_MODE, &store->root_fd) &&
	       make_directory(store, store->path, DIRECTORY_MODE, &store->fd) &&
	       make_directory(store, shared, S_IRWXU, &store->shared_fd);
}

bool
store_check_room(const struct store *store, uint64_t size)
{
	struct statvfs volume;

	if (fstatvfs(store->volume, &volume) == 0 && volume.f_blocks &&
	    (geteuid() ? volume.f_bavail : volume.f_bfree) * volume.f_frsize < size)
		return fail("cannot write %" PRIu64 " KiB to %s, whose disk is full; make room or "
			    "choose another --store",
			    size / 1024, store->root);
	return store_trim(store->root_fd, size, TRIM_PRETEND) || fail_context("%s", store->root);
}

static bool
grant_by_acl(int fd, uid_t user)
{
	/* The form of <linux/posix_acl_xattr.h>, which older systems lack. */
	enum { VERSION = 2, OWNER = 1, USER = 2, GROUP = 4, MASK = 0x10, OTHER = 0x20, READ = 4 };
	const struct {
		uint32_t version;
		struct {
			uint16_t tag, rights;
			uint32_t id;
		} entries[5];
	} acl = {VERSION, {{OWNER, READ}, {USER, READ, user}, {GROUP}, {MASK, READ}, {OTHER}}};

	return fsetxattr(fd, "system.posix_acl_access", &acl, sizeof(acl), 0) == 0;
}

/* Not for all to read: the file shows the program's code, and where in memory it lies. */
static bool
let_target_read(const struct store *store, int fd)
{
	if (store->user == geteuid() ? fchmod(fd, S_IRUSR) == 0 : grant_by_acl(fd, store->user))
		return true;
	return fchown(fd, (uid_t)-1, store->group) == 0 && fchmod(fd, S_IRUSR | S_IRGRP) == 0;
}

static bool
write_file(const struct store *store, const char *name, struct bytes contents, uint64_t size)
{
	store_remove(store, name);
	const int fd = openat(store->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
	if (fd < 0)
		return false;
	const bool written = let_target_read(store, fd) &&
			     write_all(fd, contents.data, contents.size) &&
			     ftruncate(fd, (off_t)MAX(size, contents.size)) == 0;
	return close(fd) == 0 && written;
}

bool
store_add(struct store *store, const char *name, struct bytes contents, uint64_t size)
{
	if (!make_directories(store))
		return false;
	if (write_file(store, name, contents, size))
		return true;
	fail_errno("cannot write %s/%s", store->path, name);
	store_remove(store, name);
	return false;
}

void
store_remove(const struct store *store, const char *name)
{
	unlinkat(store->fd, name, 0);
}

int
store_open_file(const struct store *store, const char *name)
{
	const int fd = openat(store->fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		fail_errno("cannot open %s/%s", store->path, name);
	return fd;
}

static char *
file_name(const struct object *object, unsigned number)
{
	char *const name = xasprintf("%.*s" GENERATION_NAME_MIDDLE "%u" GENERATION_NAME_END,
				     MAX_OBJECT_NAME, basename(object_path(object)), number);

	for (char *letter = name; *letter; letter++)
		if (!isalnum((unsigned char)*letter) && !strchr("+-.", *letter))
			*letter = '_';
	return name;
}

/* By name, since a generation whose file is lost has no owner. */
static unsigned
highest_number(const struct process *process, const struct object *object)
{
	unsigned highest = 0;

	vec_for_each (other, &process->objects) {
		AUTO_FREE char *name = file_name(object, (*other)->number);

		if ((*other)->owner == object ||
		    strcmp(basename((*other)->mapping.path), name) == 0)
			highest = MAX(highest, (*other)->number);
	}
	return highest;
}

/* A file from before an exec, or from a killed swap, may be in use though it is not mapped here. */
char *
store_unused_name(const struct store *store, const struct process *process,
		  const struct object *object)
{
	for (unsigned number = highest_number(process, object) + 1;; number++) {
		char *const name = file_name(object, number);
		struct stat status;

		if (fstatat(store->fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			return name;
		free(name);
	}
}

static char *
shared_name(const struct store *store, const char *key, uint64_t address)
{
	return xasprintf("%s-%u-%" PRIx64, key, store->user, address);
}

void
store_share(const struct store *store, const char *name, const char *key, uint64_t address)
{
	AUTO_FREE char *shared = shared_name(store, key, address);

	unlinkat(store->shared_fd, shared, 0);
	(void)!linkat(store->fd, name, store->shared_fd, shared, 0);
}

static bool
is_offered_under(const struct store *store, const char *name, const char *key, uint64_t address)
{
	AUTO_FREE char *start = xasprintf("%s-", key);
	AUTO_FREE char *end = shared_name(store, "", address);

	return text_starts_with(text_of(name), start) && text_ends_with(text_of(name), end);
}

bool
store_find_shared(const struct store *store, const char *key,
		  bool (*take)(const struct image *, uint64_t address, void *context),
		  void *context)
{
	AUTO(close_listing) DIR *listing = open_listing(store->shared_fd, ".");

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		const char *const name = entry->d_name;
		const char *const dash = strrchr(name, '-');
		const uint64_t address = dash ? strtoull(dash + 1, NULL, 16) : 0;

		if (!is_offered_under(store, name, key, address))
			continue;
		AUTO(close_fd)
		int fd = openat(store->shared_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
		AUTO(image_deinit) struct image image = {0};
		if (fd >= 0 && image_open_fd(&image, fd, name) && take(&image, address, context))
			return true;
	}
	return false;
}

bool
store_link(struct store *store, const char *key, uint64_t address, const char *name)
{
	AUTO_FREE char *shared = shared_name(store, key, address);

	if (!make_directories(store))
		return false;
	store_remove(store, name);
	/* Another swap may have trimmed the store, or replaced the file, since it was found. */
	return linkat(store->shared_fd, shared, store->fd, name, 0) == 0 ||
	       fail_as(errno == ENOENT ? FAILURE_BUSY : FAILURE_OTHER, "cannot link %s/%s: %s",
		       store->path, name, strerror(errno));
}
