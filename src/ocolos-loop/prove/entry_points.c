#include "ocolos-loop/prove/entry_points.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/arch/arch.h"
#include "lib/base/file.h"
#include "lib/bolt/generation_note.h"
#include "lib/bolt/layout.h"
#include "lib/elf/build.h"
#include "lib/proc/executable.h"
#include "lib/proc/procfs.h"

struct mapped_file {
	uint32_t major, minor;
	uint64_t inode;
	enum { FILE_FOREIGN, FILE_ORIGINAL, FILE_GENERATION } kind;
	struct image image;
	struct generation_note note;
};

void
entry_finder_deinit(struct entry_finder *finder)
{
	vec_for_each (file, &finder->files) {
		generation_note_deinit(&file->note);
		image_deinit(&file->image);
	}
	vec_deinit(&finder->files);
}

/* NULL if it cannot be opened through this process. */
static const struct mapped_file *
file_of(struct entry_finder *finder, pid_t pid, const struct mapping *mapping)
{
	const struct image *const original = &finder->original->image;
	struct mapped_file file = {mapping->major, mapping->minor, mapping->inode};

	vec_for_each (known, &finder->files)
		if (known->inode == file.inode && known->major == file.major &&
		    known->minor == file.minor)
			return known;

	AUTO(close_fd) int fd = proc_open_mapped_file(pid, mapping);
	if (fd < 0)
		return NULL;
	if (!image_open_fd(&file.image, fd, mapping->path))
		file.kind = FILE_FOREIGN;
	else if (!image_is_generation(&file.image))
		file.kind =
			images_are_same_build(&file.image, original) ? FILE_ORIGINAL : FILE_FOREIGN;
	else if (layout_check_origin(&file.image, original, false) &&
		 generation_note_read(&file.note, &file.image))
		file.kind = FILE_GENERATION;
	vec_push(&finder->files, file);
	return &vec_last(&finder->files);
}

/* The link-time address of the file's copy of the function, whose hot part comes first; or 0. */
static uint64_t
copy_in(const struct mapped_file *file, const struct function *function)
{
	if (file->kind == FILE_ORIGINAL)
		return function->address;
	vec_for_each (fragment, &file->note.fragments)
		if (fragment->original == function->address)
			return fragment->address;
	return 0;
}

/* Where the code at an entry jumps to, or 0. */
static uint64_t
jump_at(pid_t pid, uint64_t entry)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", proc_live_thread(pid));
	AUTO(close_fd) int memory = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t code[LONGEST_ENTRY_MARKER + ENTRY_JUMP_LENGTH];
	uint64_t target;

	if (pread(memory, code, sizeof(code), (off_t)entry) != sizeof(code))
		return 0;
	const size_t marker = entry_marker_length((struct bytes){code, sizeof(code)});
	return jump_decode(code + marker, entry + marker, &target) ? target : 0;
}

struct entry_points
entry_points_of(struct entry_finder *finder, pid_t pid, const struct function *function)
{
	AUTO(maps_deinit) struct maps maps = {0};
	AUTO_VEC(uint64_t) copies = {0};
	uint64_t entry = 0, bias;

	if (!maps_read_process(&maps, pid))
		return (struct entry_points){0};
	vec_for_each (mapping, &maps) {
		if (!(mapping->protection & PROT_EXEC) || !mapping->inode)
			continue;
		const struct mapped_file *const file = file_of(finder, pid, mapping);
		const uint64_t copy = file ? copy_in(file, function) : 0;
		if (!copy ||
		    !image_bias_of_mapping(&file->image, mapping->start,
					   mapping->end - mapping->start, mapping->offset, &bias) ||
		    maps_find_containing(&maps, copy + bias) != mapping)
			continue;
		if (file->kind == FILE_ORIGINAL)
			entry = copy + bias;
		else
			vec_push(&copies, copy + bias);
	}
	if (!entry)
		return (struct entry_points){0};

	/* A frame that was left in a generation still calls that generation's copy. */
	const uint64_t jump = jump_at(pid, entry);
	const struct mapping *const active = maps_find_containing(&maps, jump);
	struct entry_points points = {{entry}, 1};
	vec_for_each (copy, &copies)
		if (maps_find_containing(&maps, *copy) == active)
			points.addresses[0] = jump;
		else if (points.count < MOST_ENTRY_POINTS)
			points.addresses[points.count++] = *copy;
	return points;
}
