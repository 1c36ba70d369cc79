#include "lbrsample/identify.h"

#include <sys/param.h>
#include <sys/uio.h>

#include "lib/arch/arch.h"
#include "lib/base/file.h"
#include "lib/proc/executable.h"
#include "lib/proc/procfs.h"

/* A copy of text may lie in pieces, between which and the file's other mappings nothing else is. */
enum { MOST_PIECES = 4 };

/* Fills in all but the addresses.  The image is left empty if the file cannot be read as one. */
static bool
describe_file(pid_t pid, const struct mapping *mapping, struct image *image,
	      struct perf_mapping *ret)
{
	AUTO(close_fd) int fd = mapping->inode ? proc_open_mapped_file(pid, mapping) : -1;
	const bool anonymous = !*mapping->path || text_starts_with(text_of(mapping->path), "[anon");

	*ret = (struct perf_mapping){
		.pid = pid,
		.inode = {mapping->major, mapping->minor, mapping->inode},
		.path = text_of(anonymous ? "//anon" : mapping->path),
		.deleted = mapping->deleted,
	};
	if (fd < 0 || !image_open_fd(image, fd, mapping->path))
		return false;
	if (image->build_id.size && image->build_id.size <= sizeof(ret->build_id)) {
		memcpy(ret->build_id, image->build_id.data, image->build_id.size);
		ret->build_id_size = image->build_id.size;
	}
	return true;
}

/* A swap may have written jumps over some of it. */
static bool
holds_code(pid_t pid, uint64_t address, struct bytes code)
{
	uint8_t copy[PAGE_BYTES];
	const size_t size = MIN(code.size, sizeof(copy));
	size_t equal = 0;

	if (!size ||
	    process_vm_readv(proc_live_thread(pid), &(struct iovec){copy, size}, 1,
			     &(struct iovec){(void *)address, size}, 1, 0) != (ssize_t)size)
		return false;
	for (size_t i = 0; i < size; i++)
		equal += copy[i] == code.data[i];
	return equal > size - size / 4;
}

/* The file offset of `copy`, if with this bias it holds the image's code. */
static bool
find_offset(pid_t pid, const struct image *image, uint64_t bias, const struct mapping *copy,
	    uint64_t *ret)
{
	vec_for_each (segment, &image->segments) {
		const uint64_t start = segment->p_vaddr + bias, first = MAX(start, copy->start);
		const uint64_t end = MIN(start + segment->p_filesz, copy->end);

		if (segment_is_code(segment) && first < end &&
		    copy->start + segment->p_offset >= start &&
		    holds_code(
			    pid, first,
			    (struct bytes){image->file.data + segment->p_offset + (first - start),
					   end - first})) {
			*ret = copy->start + segment->p_offset - start;
			return true;
		}
	}
	return false;
}

/* Segments may share a page of the file, so `neighbour` may be of any that has its first. */
static bool
is_copy_of(pid_t pid, const struct mapping *copy, const struct mapping *neighbour,
	   struct perf_mapping *ret)
{
	AUTO(image_deinit) struct image image = {0};

	if (!describe_file(pid, neighbour, &image, ret))
		return false;
	vec_for_each (segment, &image.segments) {
		const uint64_t bias =
			neighbour->start - neighbour->offset + segment->p_offset - segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    neighbour->offset + PAGE_BYTES > segment->p_offset &&
		    neighbour->offset < segment->p_offset + segment->p_filesz &&
		    find_offset(pid, &image, bias, copy, &ret->offset))
			return true;
	}
	return false;
}

static bool
find_source(pid_t pid, const struct maps *maps, const struct mapping *copy,
	    struct perf_mapping *ret)
{
	const size_t index = (size_t)(copy - maps->items);

	for (size_t distance = 1; distance <= MOST_PIECES; distance++) {
		if ((distance <= index && is_copy_of(pid, copy, copy - distance, ret)) ||
		    (index + distance < maps->count && is_copy_of(pid, copy, copy + distance, ret)))
			return true;
	}
	return false;
}

struct perf_mapping
identify_mapping(pid_t pid, const struct maps *maps, const struct mapping *mapping)
{
	AUTO(image_deinit) struct image image = {0};
	struct perf_mapping record, source;

	/* Huge pages, and a memfd, are deleted files that hold no ELF image. */
	const bool may_be_copy = !describe_file(pid, mapping, &image, &record) &&
				 (mapping->deleted || text_is(record.path, "//anon"));
	record.offset = mapping->offset;
	if (may_be_copy && find_source(pid, maps, mapping, &source))
		record = source;
	record.start = mapping->start;
	record.length = mapping->end - mapping->start;
	return record;
}
