#include "lib/proc/cgroup.h"

#include <dirent.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

enum { MAX_LIST_SIZE = 64 << 20 };

static bool
add_processes(const char *directory, struct thread_ids *list)
{
	AUTO_FREE char *path = xasprintf("%s/cgroup.procs", directory);
	AUTO_FREE char *text = read_text_file(path, MAX_LIST_SIZE);
	uint64_t pid;

	if (!text)
		return false;
	/* A process outside our pid namespace is listed as 0. */
	for (struct text rest = text_of(text); take_decimal(&rest, &pid);
	     take_prefix(&rest, "\n")) {
		if (pid && pid <= INT32_MAX)
			vec_push(list, (pid_t)pid);
	}
	return true;
}

/* Groups come and go, and threaded ones list no processes, so those below may fail. */
static void
add_groups_below(const char *directory, struct thread_ids *list)
{
	DIR *const stream = opendir(directory);

	if (!stream)
		return;
	for (const struct dirent *entry; (entry = readdir(stream));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		AUTO_FREE char *path = xasprintf("%s/%s", directory, entry->d_name);
		if (add_processes(path, list))
			add_groups_below(path, list);
	}
	closedir(stream);
}

bool
cgroup_list_processes(const char *directory, struct thread_ids *ret)
{
	ret->count = 0;
	if (!add_processes(directory, ret))
		return failure_kind() == FAILURE_MISSING &&
		       fail_as(FAILURE_MISSING,
			       "'%s' is no control group; give a directory under /sys/fs/cgroup",
			       directory);
	add_groups_below(directory, ret);
	thread_ids_sort(ret);
	return true;
}

char *
cgroup_unit_name(const char *name)
{
	static const char *const types[] = {".service", ".scope", ".slice", ".socket", ".mount"};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (text_ends_with(text_of(name), types[i]))
			return xstrdup(name);
	}
	return xasprintf("%s.service", name);
}

/* Consumes up to and including the separator, and returns what came before it. */
static struct text
take_until(struct text *text, char separator)
{
	const char *const found = memchr(text->data, separator, text->length);
	const struct text before = text_between(text->data, found ?: text_end(*text));

	*text = text_after(*text, before.length + (found != NULL));
	return before;
}

static bool
path_names_unit(struct text path, const char *unit)
{
	for (take_prefix(&path, "/"); path.length;) {
		struct text name = take_until(&path, '/');

		/* systemd puts an underscore before a name that the kernel might want. */
		take_prefix(&name, "_");
		if (text_is(name, unit))
			return true;
		if (!text_ends_with(name, ".slice"))
			break;
	}
	return false;
}

bool
cgroups_name_unit(const char *cgroups, const char *unit)
{
	for (struct text rest = text_of(cgroups); rest.length;) {
		struct text line = take_until(&rest, '\n');

		take_until(&line, ':');

		const struct text controllers = take_until(&line, ':');
		if ((!controllers.length || text_is(controllers, "name=systemd")) &&
		    path_names_unit(line, unit))
			return true;
	}
	return false;
}
