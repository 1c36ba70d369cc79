#include "lib/bolt/find_original.h"

#include <libgen.h>

#include "lib/bolt/bolted.h"
#include "lib/bolt/embed.h"
#include "lib/bolt/generation_note.h"
#include "lib/bolt/layout.h"

/* BOLT records its arguments unquoted, so a path may span several words. */
enum { MOST_WORDS_IN_PATH = 8 };

struct search {
	const struct image *derived;
	bool ignore_build_id;
	struct image found;
	char *near_miss; /* why the first executable that was tried is not the one */
};

bool
original_open(struct program *program, const char *path)
{
	AUTO(image_deinit) struct image image = {0};

	*program = (struct program){0};
	if (!image_open(&image, path))
		return false;
	return image_has_embedded(&image) ? original_find(program, &image, false)
					  : program_init(program, &image);
}

static bool
try_path(struct search *search, const char *path)
{
	if (image_open(&search->found, path) && !image_is_bolted(&search->found)) {
		if (layout_check_origin(search->derived, &search->found, search->ignore_build_id) &&
		    (image_section_by_type(&search->found, SHT_SYMTAB) ||
		     fail("%s is stripped", path)))
			return true;
		if (!search->near_miss)
			search->near_miss = xstrdup(failure());
	}
	image_deinit(&search->found);
	return false;
}

/* The path was typed in a directory that we do not know, and both files may have moved since. */
static bool
try_recorded_path(struct search *search, const char *path)
{
	AUTO_FREE char *derived = xstrdup(search->derived->path);
	const char *const directory = dirname(derived);
	const char *const slash = strrchr(path, '/');
	AUTO_FREE char *relative = xasprintf("%s/%s", directory, path);
	AUTO_FREE char *beside = xasprintf("%s/%s", directory, slash ? slash + 1 : path);

	return try_path(search, path) || try_path(search, relative) || try_path(search, beside);
}

static bool
try_generation_note(struct search *search)
{
	AUTO(generation_note_deinit) struct generation_note note = {0};

	return generation_note_read(&note, search->derived) &&
	       try_recorded_path(search, note.original_path);
}

static bool
try_command_line(struct search *search)
{
	AUTO_FREE char *line = bolt_command_line(search->derived);

	for (const char *blank = line; blank && (blank = strchr(blank, ' ')); blank++) {
		const char *end = blank;

		for (int words = 0; words < MOST_WORDS_IN_PATH && *end && end[1] != '-'; words++) {
			end = strchrnul(end + 1, ' ');

			AUTO_FREE char *path = xstrndup(blank + 1, (size_t)(end - blank - 1));
			if (try_recorded_path(search, path))
				return true;
		}
	}
	return false;
}

static bool
try_without_suffix(struct search *search)
{
	AUTO_FREE char *path = xstrdup(search->derived->path);
	char *const suffix = strstr(strrchr(path, '/') ?: path, ".bolt");

	if (!suffix)
		return false;
	*suffix = '\0';
	return try_path(search, path);
}

bool
original_find(struct program *program, const struct image *derived, bool ignore_build_id)
{
	struct search search = {.derived = derived, .ignore_build_id = ignore_build_id};
	bool found;

	*program = (struct program){0};
	if (image_has_embedded(derived))
		found = embed_read(derived, &search.found);
	else
		found = try_generation_note(&search) || try_command_line(&search) ||
			try_without_suffix(&search) ||
			fail("cannot find the original of %s; name it with --orig, or embed it with "
			     "batrev --embed%s%s",
			     derived->path, search.near_miss ? "\n  " : "", search.near_miss ?: "");
	found = found && program_init(program, &search.found);
	image_deinit(&search.found);
	free(search.near_miss);
	return found;
}
