#include "ocolos-loop/service/member.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/proc/traceable.h"

enum { PIECE_SIZE = 16384 };

struct member *
member_create(const struct service_process *process)
{
	struct member *const member = xmalloc(sizeof(*member));

	*member = (struct member){
		.pid = process->pid, .start_time = process->start_time, .lock = -1, .memory = -1};
	return member;
}

void
member_destroy(struct member *member)
{
	member_set_objects(member, NULL, 0);
	vec_deinit(&member->objects);
	close_fd(&member->lock);
	close_fd(&member->memory);
	free(member);
}

/* Only those who may trace the process can open these files. */
static bool
open_private_file(pid_t pid, const char *name, int *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);

	*ret = open(path, O_RDONLY | O_CLOEXEC);
	if (*ret >= 0)
		return true;

	const int error = errno;
	if (!proc_check_traceable(pid) && failure_kind() != FAILURE_BUSY)
		return false;
	errno = error;
	return fail_errno("cannot open '%s'", path);
}

/* Every loop, whatever its user and directory, finds this lock, which goes with the process. */
bool
member_lock(struct member *member)
{
	if (member->lock >= 0)
		return true;
	if (!open_private_file(member->pid, "auxv", &member->lock))
		return false;
	if (flock(member->lock, LOCK_EX | LOCK_NB) == 0)
		return true;
	close_fd(&member->lock);
	if (errno == EWOULDBLOCK)
		return fail_as(FAILURE_BUSY,
			       "process %d already has an ocolos-loop; stop that one first",
			       member->pid);
	return fail_errno("cannot lock process %d", member->pid);
}

bool
member_open(struct member *member)
{
	member_set_objects(member, NULL, 0);
	close_fd(&member->memory);
	member->failed_swaps = 0;
	member->next_swap = 0;
	return open_private_file(proc_live_thread(member->pid) ?: member->pid, "mem",
				 &member->memory);
}

/*
 * The descriptor stays with the address space in which it was opened.  While that exists, reading
 * an unmapped address is an error; afterwards it is the end of the file.
 */
bool
member_is_current(const struct member *member)
{
	char byte;

	return member->memory >= 0 && pread(member->memory, &byte, 1, 0) != 0;
}

void
member_set_objects(struct member *member, struct object *objects, size_t count)
{
	vec_for_each (object, &member->objects) {
		object->build->users--;
		free(object->file.path);
	}
	member->objects.count = 0;
	for (struct object *object = objects; count--; object++) {
		object->build->users++;
		object->file.path = xstrdup(object->file.path);
		vec_push(&member->objects, *object);
	}
}

struct object *
member_object(const struct member *member, const struct build *build)
{
	vec_for_each (object, &member->objects)
		if (object->build == build)
			return object;
	return NULL;
}

static uint64_t
inode_mapped_from(pid_t pid, const char *path)
{
	AUTO(maps_deinit) struct maps maps = {0};

	if (path && maps_read_process(&maps, pid))
		vec_for_each (mapping, &maps)
			if (strcmp(mapping->path, path) == 0)
				return mapping->inode;
	return 0;
}

/* The address of the first byte of text that differs from the file, or 0. */
static uint64_t
find_first_patch(const struct member *member, const struct object *object)
{
	AUTO(close_fd) int file = open(object->build->files[FILE_ORIGINAL], O_RDONLY | O_CLOEXEC);
	uint8_t live[PIECE_SIZE], original[PIECE_SIZE];

	for (uint64_t at = object->code.start; at < object->code.end; at += PIECE_SIZE) {
		const size_t size = MIN(object->code.end - at, PIECE_SIZE);
		const uint64_t offset = at - object->code.start + object->code_offset;

		if (pread(member->memory, live, size, (off_t)at) != (ssize_t)size ||
		    pread(file, original, size, (off_t)offset) != (ssize_t)size)
			break;
		/* elfrecover rewrites the ELF header, which may share a segment with the code. */
		for (size_t i = offset ? 0 : sizeof(Elf64_Ehdr); i < size; i++)
			if (live[i] != original[i])
				return at + i;
	}
	return 0;
}

static bool
read_word(const struct member *member, uint64_t address, uint64_t *ret)
{
	return pread(member->memory, ret, sizeof(*ret), (off_t)address) == sizeof(*ret);
}

void
witness_take(const struct member *member, struct object *object, const char *generation_path)
{
	struct witness *const witness = &object->witness;

	witness->address = find_first_patch(member, object);
	witness->generation_inode = inode_mapped_from(member->pid, generation_path);
	if (!read_word(member, witness->address, &witness->bytes))
		witness->address = 0;
}

bool
witness_holds(const struct member *member, const struct witness *witness)
{
	uint64_t bytes;

	return read_word(member, witness->address, &bytes) && bytes == witness->bytes;
}

char *
member_own_root(const struct member *member)
{
	return member->is_contained ? xasprintf("/proc/%d/root", member->pid) : NULL;
}
