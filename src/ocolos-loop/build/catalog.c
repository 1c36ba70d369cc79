#include "ocolos-loop/build/catalog.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/bolt/bolted.h"
#include "lib/bolt/generation_note.h"
#include "lib/elf/build.h"
#include "ocolos-loop/run/files.h"

#define BUILDS BUILDS_DIRECTORY "/"

/* With the longest key, a name of this length still fits in a directory entry. */
enum { LONGEST_NAME = 128 };

void
catalog_deinit(struct catalog *catalog)
{
	vec_for_each (build, &catalog->builds)
		build_destroy(*build);
	vec_deinit(&catalog->builds);
}

static uint64_t
fingerprint_of(const struct image *image)
{
	return XXH3_64bits(image->file.data, image->file.size);
}

static struct build *
add(struct catalog *catalog, const char *name, const char *directory)
{
	struct build *const build = build_create(name, directory);

	if (catalog->undoes_trial && file_exists(directory))
		build->wanted = build->kept;
	vec_push(&catalog->builds, build);
	return build;
}

/* NULL if another build is there. */
static struct build *
find_top(struct catalog *catalog, const struct image *image)
{
	const uint64_t fingerprint = fingerprint_of(image);
	const bool is_same = fingerprint == catalog->top_fingerprint;

	if (catalog->top)
		return is_same ? catalog->top : NULL;
	catalog->top = add(catalog, basename(image->path), ".");
	catalog->top_fingerprint = fingerprint;
	if (!is_same || build_belies(catalog->top, image))
		build_forget(catalog->top);
	return catalog->top;
}

/* The directory is NAME-KEY, after the first file of the build that we met. */
static struct build *
find_by_key(struct catalog *catalog, const char *key, const char *file_name)
{
	AUTO_FREE char *ending = xasprintf("-%s", key);
	AUTO_FREE char *pattern = xasprintf(BUILDS "*%s", ending);
	AUTO(globfree) glob_t found = {0};

	vec_for_each (build, &catalog->builds)
		if (text_ends_with(text_of((*build)->directory), ending))
			return *build;

	AUTO_FREE char *directory =
		glob(pattern, GLOB_PERIOD, NULL, &found) == 0
			? xstrdup(found.gl_pathv[0])
			: xasprintf(BUILDS "%.*s%s", LONGEST_NAME, file_name, ending);
	AUTO_FREE char *name = xstrndup(directory + strlen(BUILDS),
					strlen(directory) - strlen(BUILDS) - strlen(ending));
	return add(catalog, name, directory);
}

/*
 * Anybody can write any build-id.  So files of different owners never share a build, lest one user
 * supply the code that another runs, and nor do files whose contents differ.
 */
static struct build *
find_below(struct catalog *catalog, const struct image *image, uid_t owner)
{
	AUTO_FREE char *key = xasprintf("%s.%u", build_identity(image).text, owner);
	struct build *const build = find_by_key(catalog, key, basename(image->path));

	if (!build_belies(build, image))
		return build;

	AUTO_FREE char *exact_key = xasprintf("f%016" PRIx64 ".%u", fingerprint_of(image), owner);
	return find_by_key(catalog, exact_key, basename(image->path));
}

struct build *
catalog_find(struct catalog *catalog, int fd, const char *path, bool is_executable)
{
	AUTO(image_deinit) struct image image = {0};
	struct stat file;

	if (fstat(fd, &file) != 0) {
		fail_errno("cannot examine '%s'", path);
		return NULL;
	}
	if (!image_open_fd(&image, fd, path))
		return NULL;
	if (image_is_bolted(&image) || image_is_generation(&image)) {
		fail_as(FAILURE_UNSUPPORTED,
			"'%s', which llvm-bolt wrote; start it from the original", path);
		return NULL;
	}

	struct build *const top =
		is_executable && catalog->has_top ? find_top(catalog, &image) : NULL;
	struct build *const build = top ?: find_below(catalog, &image, file.st_uid);
	build->is_foreign |= file.st_uid != 0 || file.st_mode & (S_IWGRP | S_IWOTH);
	return build;
}

static void
drop_unused(struct catalog *catalog)
{
	size_t kept = 0;

	vec_for_each (build, &catalog->builds)
		if ((*build)->users || *build == catalog->top)
			catalog->builds.items[kept++] = *build;
		else
			build_destroy(*build);
	catalog->builds.count = kept;
}

static bool
is_in_use(const struct catalog *catalog, const char *directory)
{
	vec_for_each (build, &catalog->builds)
		if (strcmp((*build)->directory, directory) == 0)
			return true;
	return false;
}

/* Each round replaces files in the directories that it uses, and so dates them. */
static bool
evict_oldest(const struct catalog *catalog)
{
	AUTO(globfree) glob_t found = {0};
	const char *oldest = NULL;
	struct stat status, oldest_status;

	if (glob(BUILDS "*-*", GLOB_PERIOD, NULL, &found) != 0)
		return false;
	for (char **path = found.gl_pathv; *path; path++)
		if (!is_in_use(catalog, *path) && lstat(*path, &status) == 0 &&
		    (!oldest || status.st_mtime < oldest_status.st_mtime)) {
			oldest = *path;
			oldest_status = status;
		}
	if (!oldest)
		return false;
	tree_remove(oldest);
	return !file_exists(oldest);
}

bool
catalog_make_room(struct catalog *catalog, uint64_t more)
{
	drop_unused(catalog);
	for (uint64_t size; (size = tree_size(".") + more) > catalog->disk_limit;)
		if (!evict_oldest(catalog))
			return fail("the directory would need %" PRIu64 " MB; raise --disk-limit",
				    (size >> 20) + 1);
	return true;
}
