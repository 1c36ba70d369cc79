#include "cli/sample_resolver.h"

#include "lib/base/file.h"
#include "lib/bolt/bolted.h"
#include "lib/elf/build.h"
#include "lib/perf/inode.h"
#include "lib/proc/executable.h"

static bool
is_same_mapping(const struct mapping *live, const struct perf_mapping *recorded)
{
	return live && text_is(recorded->path, live->path) &&
	       (!perf_inode_is_known(&recorded->inode) || recorded->inode.number == live->inode);
}

/* The process may have mapped the file since its maps were last read. */
static const struct mapping *
find_live_mapping(struct host_resolver *host, const struct perf_mapping *mapping)
{
	const struct mapping *live = maps_find_containing(&host->live, mapping->start);

	if (host->live_pid == mapping->pid && (is_same_mapping(live, mapping) || !host->live.count))
		return live;
	host->live_pid = mapping->pid;
	if (mapping->pid <= 0 || !maps_read_process(&host->live, mapping->pid))
		return NULL;
	live = maps_find_containing(&host->live, mapping->start);
	return is_same_mapping(live, mapping) ? live : NULL;
}

/* This finds a file that was deleted or replaced, and one in a container. */
static bool
open_through_process(struct host_resolver *host, const struct perf_mapping *mapping,
		     struct image *ret)
{
	const struct mapping *const live = find_live_mapping(host, mapping);
	AUTO(close_fd) int fd = live ? proc_open_mapped_file(mapping->pid, live) : -1;

	if (fd >= 0 && image_open_fd(ret, fd, live->path) &&
	    (perf_inode_is_known(&mapping->inode) || perf_build_id_agrees(mapping, ret->build_id)))
		return true;
	image_deinit(ret);
	return false;
}

static enum file_certainty
open_path(const struct perf_mapping *mapping, const char *path, struct image *ret)
{
	image_deinit(ret);
	if (!image_open(ret, path))
		return FILE_MISSING;
	if (!perf_build_id_agrees(mapping, ret->build_id))
		return FILE_OTHER_BUILD;
	return perf_inode_is_known(&mapping->inode) && !perf_inode_is_at(&mapping->inode, path)
		       ? FILE_OTHER_INODE
		       : FILE_LIKELY;
}

static enum file_certainty
open_under(const char *symfs, const struct perf_mapping *mapping, const char *path,
	   struct image *ret)
{
	AUTO_FREE char *by_path = xasprintf("%s/%s", symfs, path);
	AUTO_FREE char *by_name = xasprintf("%s/%s", symfs, basename(path));
	const enum file_certainty certainty = open_path(mapping, by_path, ret);

	return certainty > FILE_OTHER_BUILD ? certainty : open_path(mapping, by_name, ret);
}

static enum file_certainty
open_file(struct resolver *resolver, const struct perf_mapping *mapping, struct image *ret)
{
	struct host_resolver *const host = (struct host_resolver *)resolver;
	AUTO_FREE char *path = xstrndup(mapping->path.data, mapping->path.length);
	AUTO(image_deinit) struct image live = {0};
	const enum file_certainty copy =
		host->symfs ? open_under(host->symfs, mapping, path, ret) : FILE_MISSING;

	if (open_through_process(host, mapping, &live)) {
		/* The copy may have the symbols that the process's own file lacks. */
		if (copy <= FILE_OTHER_BUILD || image_is_bolted(&live) ||
		    !images_are_same_build(ret, &live)) {
			image_deinit(ret);
			*ret = live;
			live = (struct image){0};
		}
		return FILE_CERTAIN;
	}
	if (copy > FILE_OTHER_BUILD)
		return copy;
	return mapping->deleted ? FILE_MISSING : open_path(mapping, path, ret);
}

static void
list_mappings(struct resolver *resolver, int32_t pid, struct perf_mappings *ret)
{
	struct host_resolver *const host = (struct host_resolver *)resolver;

	if (!resolver->has_saved_maps && (pid <= 0 || !maps_read_process(&host->listed, pid)))
		return;
	vec_for_each (line, &host->listed) {
		if (line->protection & PROT_EXEC)
			vec_push(ret, (struct perf_mapping){
					      .pid = resolver->has_saved_maps ? 0 : pid,
					      .start = line->start,
					      .length = line->end - line->start,
					      .offset = line->offset,
					      .inode = {line->major, line->minor, line->inode},
					      .path = text_of(line->path),
					      .deleted = line->deleted,
				      });
	}
}

bool
host_resolver_init(struct host_resolver *host, const char *symfs, const char *maps_path)
{
	*host = (struct host_resolver){{open_file, list_mappings, maps_path != NULL}, symfs};
	return !maps_path || maps_read_file(&host->listed, maps_path);
}

void
host_resolver_deinit(struct host_resolver *host)
{
	maps_deinit(&host->listed);
	maps_deinit(&host->live);
}
