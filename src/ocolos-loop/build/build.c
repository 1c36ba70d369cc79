#include "ocolos-loop/build/build.h"

#include <string.h>
#include <unistd.h>

#include "lib/elf/build.h"
#include "ocolos-loop/run/files.h"

/* One that starts with a dot follows the build's name. */
static const char *const file_names[BUILD_FILES] = {
	[FILE_ORIGINAL] = ".orig",          [FILE_KEPT_PROGRAM] = ".bolt",
	[FILE_KEPT_LAYOUT] = ".layout",     [FILE_NEW_LAYOUT] = "layout.new",
	[FILE_FRESH] = "round-1.fdata",     [FILE_FRESH + 1] = "round-2.fdata",
	[FILE_HISTORY] = "history-1.fdata", [FILE_HISTORY + 1] = "history-2.fdata",
	[FILE_MERGED] = "merged.fdata",     [FILE_IN_USE] = "in-use.fdata",
	[FILE_REJECTED] = "rejected.fdata",
};

/*
 * Generations and BOLTed files record where their original is, so that path is absolute.  The dot
 * keeps any other name from passing for an option.
 */
static char *
path_of(const struct build *build, enum build_file file)
{
	const char *const name = file_names[file];
	AUTO_FREE char *here = file == FILE_ORIGINAL ? getcwd(NULL, 0) : NULL;
	const bool is_below = strcmp(build->directory, ".") != 0;

	return xasprintf("%s/%s%s%s%s", here ?: ".", is_below ? build->directory : "",
			 is_below ? "/" : "", *name == '.' ? build->name : "", name);
}

struct build *
build_create(const char *name, const char *directory)
{
	struct build *const build = xcalloc(1, sizeof(*build));

	build->name = xstrdup(name);
	build->directory = xstrdup(directory);
	for (enum build_file file = 0; file < BUILD_FILES; file++)
		build->files[file] = path_of(build, file);
	build->is_taken_on = file_exists(build->files[FILE_ORIGINAL]);
	build->kept = choice_of_original();
	for (enum build_file file = FILE_KEPT_PROGRAM; file <= FILE_KEPT_LAYOUT; file++)
		if (file_exists(build->files[file]))
			build->wanted = build->kept = choice_of_file(build->files[file]);
	return build;
}

void
build_destroy(struct build *build)
{
	for (enum build_file file = 0; file < BUILD_FILES; file++)
		free(build->files[file]);
	free(build->name);
	free(build->directory);
	free(build->bolt_flags);
	free(build);
}

bool
build_belies(const struct build *build, const struct image *image)
{
	AUTO(image_deinit) struct image original = {0};

	return image_open(&original, build->files[FILE_ORIGINAL]) &&
	       !images_have_same_segments(&original, image);
}

void
build_forget(struct build *build)
{
	for (enum build_file file = 0; file < BUILD_FILES; file++)
		unlink(build->files[file]);
	build->is_taken_on = false;
	build->kept = choice_of_original();
	build->wanted = (struct choice){ANY_LAYOUT, NULL};
}

struct choice
choice_of_file(const char *path)
{
	static uint64_t last_serial = ORIGINAL_LAYOUT;

	return (struct choice){++last_serial, path};
}
