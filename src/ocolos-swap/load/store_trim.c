#include "ocolos-swap/load/store_trim.h"

#include <sys/stat.h>

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "lib/base/table.h"
#include "lib/proc/maps.h"
#include "lib/proc/procfs.h"

enum { DEFAULT_LIMIT_MIB = 1024, MOST_UNUSED_DIRECTORIES = 1000, BLOCK_BYTES = 512 };

/* What a directory's name, PID-START, says. */
struct owner {
	uint64_t pid, start_time;
};

struct file {
	uint64_t inode, bytes;
	unsigned names; /* in processes' directories */
};

struct unused {
	char name[NAME_MAX + 1];
	struct timespec last_used;
};

struct inventory {
	int root;
	enum trim trim;
	struct table mapped; /* of struct owner */
	struct table files;
	uint64_t bytes;
	VEC(struct unused) unused;
};

DIR *
open_listing(int parent, const char *name)
{
	const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *const listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing && fd >= 0)
		close(fd);
	return listing;
}

void
close_listing(DIR **listing)
{
	if (*listing)
		closedir(*listing);
}

static bool
read_limit(uint64_t *ret)
{
	const char *const text = getenv("OCOLOS_STORE_LIMIT");
	char *end = NULL;
	const uint64_t mebibytes = text && *text ? strtoull(text, &end, 10) : DEFAULT_LIMIT_MIB;

	*ret = mebibytes << 20;
	return !end || (isdigit((unsigned char)*text) && !*end && mebibytes <= UINT32_MAX) ||
	       fail("OCOLOS_STORE_LIMIT is '%s'; give a whole number of MiB", text);
}

static bool
parse_owner(const char *name, char terminator, struct owner *ret)
{
	char *end;

	ret->pid = strtoull(name, &end, 10);
	if (!isdigit((unsigned char)*name) || ret->pid > INT_MAX || *end != '-')
		return false;
	ret->start_time = strtoull(end + 1, &end, 10);
	return *end == terminator;
}

/* By name, since some file systems show another inode in the maps than in a directory. */
static void
note_mapping(struct inventory *inventory, const char *path)
{
	const char *const last = strrchr(path, '/');
	const char *const before = last ? memrchr(path, '/', (size_t)(last - path)) : NULL;
	struct owner owner;

	if (before && parse_owner(before + 1, '/', &owner))
		(void)table_get(&inventory->mapped, struct owner, &owner);
}

static void
find_mapped(struct inventory *inventory)
{
	AUTO(maps_deinit) struct maps maps = {0};
	AUTO(close_listing) DIR *processes = open_listing(AT_FDCWD, "/proc");

	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && maps_read_process(&maps, pid))
			vec_for_each (mapping, &maps)
				note_mapping(inventory, mapping->path);
	}
}

static bool
next_file(DIR *listing, const char **ret_name, struct stat *ret)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		*ret_name = entry->d_name;
		if (fstatat(dirfd(listing), entry->d_name, ret, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(ret->st_mode))
			return true;
	}
	return false;
}

static void
count_directory(struct inventory *inventory, const char *name)
{
	AUTO(close_listing) DIR *listing = open_listing(inventory->root, name);
	const char *file_name;

	for (struct stat status; next_file(listing, &file_name, &status);) {
		const uint64_t inode = status.st_ino;
		struct file *const file = table_get(&inventory->files, struct file, &inode);

		if (!file->names++) {
			file->bytes = (uint64_t)status.st_blocks * BLOCK_BYTES;
			inventory->bytes += file->bytes;
		}
	}
}

static void
remove_directory(struct inventory *inventory, const char *name)
{
	AUTO(close_listing) DIR *listing = open_listing(inventory->root, name);
	const char *file_name;

	for (struct stat status; next_file(listing, &file_name, &status);) {
		const uint64_t inode = status.st_ino;
		struct file *const file = table_find(&inventory->files, &inode);

		if (inventory->trim == TRIM_REMOVE)
			unlinkat(dirfd(listing), file_name, 0);
		if (file && !--file->names)
			inventory->bytes -= file->bytes;
	}
	if (inventory->trim == TRIM_REMOVE)
		unlinkat(inventory->root, name, AT_REMOVEDIR);
}

static void
remove_unshared(int root)
{
	AUTO(close_listing) DIR *listing = open_listing(root, STORE_SHARED);
	const char *name;

	for (struct stat status; next_file(listing, &name, &status);)
		if (status.st_nlink == 1)
			unlinkat(dirfd(listing), name, 0);
}

/* A directory's time of modification is when it was last seen in use. */
static void
take_inventory(struct inventory *inventory)
{
	AUTO(close_listing) DIR *listing = open_listing(inventory->root, ".");

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		struct owner owner;
		struct stat status;

		if (!parse_owner(entry->d_name, '\0', &owner) ||
		    fstatat(inventory->root, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
			continue;
		count_directory(inventory, entry->d_name);
		if (!proc_is_alive((pid_t)owner.pid, owner.start_time)) {
			vec_push(&inventory->unused, (struct unused){.last_used = status.st_mtim});
			memcpy(vec_last(&inventory->unused).name, entry->d_name,
			       strlen(entry->d_name));
		} else if (inventory->trim == TRIM_REMOVE) {
			utimensat(inventory->root, entry->d_name, NULL, AT_SYMLINK_NOFOLLOW);
		}
	}
}

static int
compare_last_use(const void *a, const void *b)
{
	const struct timespec *const first = &((const struct unused *)a)->last_used;
	const struct timespec *const second = &((const struct unused *)b)->last_used;

	return COMPARE(first->tv_sec, second->tv_sec) ?: COMPARE(first->tv_nsec, second->tv_nsec);
}

static void
inventory_deinit(struct inventory *inventory)
{
	table_deinit(&inventory->mapped);
	table_deinit(&inventory->files);
	vec_deinit(&inventory->unused);
}

bool
store_trim(int root, uint64_t size, enum trim trim)
{
	AUTO(inventory_deinit) struct inventory inventory = {root, trim, .bytes = size};
	uint64_t limit;

	if (!read_limit(&limit))
		return false;
	take_inventory(&inventory);

	size_t left = inventory.unused.count;
	if (inventory.bytes <= limit && left <= MOST_UNUSED_DIRECTORIES)
		return true;
	find_mapped(&inventory);
	vec_sort(&inventory.unused, compare_last_use);
	vec_for_each (directory, &inventory.unused) {
		struct owner owner;

		if ((inventory.bytes > limit || left > MOST_UNUSED_DIRECTORIES) &&
		    parse_owner(directory->name, '\0', &owner) &&
		    !table_find(&inventory.mapped, &owner))
			remove_directory(&inventory, directory->name);
		left--;
	}
	if (trim == TRIM_REMOVE)
		remove_unshared(root);
	return inventory.bytes <= limit ||
	       fail("the files in use would take %" PRIu64 " KiB, and the limit is %" PRIu64
		    " MiB; raise OCOLOS_STORE_LIMIT",
		    inventory.bytes / 1024, limit >> 20);
}
