#include "lbrsample/announce.h"

#include "lib/base/file.h"
#include "lib/elf/image.h"
#include "lib/proc/procfs.h"

void
mappings_deinit(struct mappings *mappings)
{
	maps_deinit(&mappings->maps);
	free(mappings->executable);
}

static bool
is_known(const struct maps *known, const struct mapping *mapping)
{
	const struct mapping *const old = maps_find_containing(known, mapping->start);

	return old && old->protection & PROT_EXEC && old->start == mapping->start &&
	       old->end == mapping->end && old->offset == mapping->offset &&
	       old->inode == mapping->inode && strcmp(old->path, mapping->path) == 0;
}

/* With it, a reader can tell when the file now at that path is not the one that ran. */
static void
add_build_id(pid_t pid, const struct mapping *mapping, struct perf_mapping *record)
{
	AUTO(close_fd) int fd = mapping->inode ? proc_open_mapped_file(pid, mapping) : -1;
	AUTO(image_deinit) struct image image = {0};

	if (fd >= 0 && image_open_fd(&image, fd, mapping->path) && image.build_id.size &&
	    image.build_id.size <= sizeof(record->build_id)) {
		memcpy(record->build_id, image.build_id.data, image.build_id.size);
		record->build_id_size = image.build_id.size;
	}
}

static bool
announce(struct perf_writer *writer, pid_t pid, const struct mapping *mapping)
{
	const bool anonymous = !*mapping->path || strncmp(mapping->path, "[anon", 5) == 0;
	const char *const path = anonymous ? "//anon" : mapping->path;
	struct perf_mapping record = {
		.pid = pid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.offset = mapping->offset,
		.path = {path, strlen(path)},
		.deleted = mapping->deleted,
	};

	add_build_id(pid, mapping, &record);
	return perf_write_mapping(writer, &record);
}

static bool
announce_new(const struct mappings *mappings, const struct maps *maps, struct perf_writer *writer,
	     bool of_executable)
{
	vec_for_each (mapping, maps) {
		if (mapping->protection & PROT_EXEC && !is_known(&mappings->maps, mapping) &&
		    (strcmp(mapping->path, mappings->executable) == 0) == of_executable &&
		    !announce(writer, mappings->pid, mapping))
			return false;
	}
	return true;
}

bool
mappings_announce(struct mappings *mappings, struct perf_writer *writer)
{
	AUTO(maps_deinit) struct maps maps = {0};
	AUTO_FREE char *executable = proc_executable_path(mappings->pid);

	if (!executable || !maps_read_process(&maps, mappings->pid))
		return true;
	if (mappings->executable && strcmp(executable, mappings->executable) != 0) {
		maps_deinit(&mappings->maps);
		if (!perf_write_exec(writer, mappings->pid, basename(executable)))
			return false;
	}
	free(mappings->executable);
	mappings->executable = xstrdup(executable);
	if (!announce_new(mappings, &maps, writer, true) ||
	    !announce_new(mappings, &maps, writer, false))
		return false;
	maps_deinit(&mappings->maps);
	mappings->maps = maps;
	maps = (struct maps){0};
	return true;
}
