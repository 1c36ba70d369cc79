#include "lib/proc/executable.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/elf/build.h"
#include "lib/proc/procfs.h"

enum { MAX_AUXV_SIZE = 4096 };

/* Replaces the recorded failure if the process has gone, which explains any.  Yields false. */
static bool
blame_exit(pid_t pid)
{
	return proc_is_exiting(pid) && fail_as(FAILURE_GONE, "process %d has exited", pid);
}

static char *
executable_link(pid_t pid)
{
	return xasprintf("/proc/%d/exe", proc_live_thread(pid) ?: pid);
}

char *
proc_executable_path(pid_t pid)
{
	AUTO_FREE char *link = executable_link(pid);
	char path[PATH_MAX];
	const ssize_t length = readlink(link, path, sizeof(path) - 1);

	if (length < 0) {
		fail_errno("cannot read '%s'", link);
		blame_exit(pid);
		return NULL;
	}
	path[length] = '\0';
	maps_strip_deleted(path);
	return xstrdup(path);
}

int
proc_open_executable(pid_t pid)
{
	AUTO_FREE char *link = executable_link(pid);
	const int fd = open(link, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		fail_errno("cannot open '%s', the executable of process %d", link, pid);
		blame_exit(pid);
	}
	return fd;
}

/* The device is not compared: on overlayfs and Btrfs, stat(2) and the maps disagree about it. */
static bool
is_mapped_file(const struct stat *status, const struct mapping *mapping)
{
	return S_ISREG(status->st_mode) && status->st_ino == mapping->inode;
}

static int
open_if_mapped(const char *path, const struct mapping *mapping)
{
	struct stat status;

	/* Look first: merely opening a device can have effects. */
	if (stat(path, &status) != 0 || !is_mapped_file(&status, mapping))
		return -1;

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || (fstat(fd, &status) == 0 && is_mapped_file(&status, mapping)))
		return fd;
	close(fd);
	return -1;
}

int
proc_open_mapped_file(pid_t pid, const struct mapping *mapping)
{
	const pid_t tid = proc_live_thread(pid) ?: pid;
	AUTO_FREE char *direct = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
					   mapping->start, mapping->end);
	AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", tid, mapping->path);
	AUTO_FREE char *executable = executable_link(tid);
	const char *const routes[] = {direct, in_its_root, mapping->path, executable};

	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		const int fd = open_if_mapped(routes[i], mapping);
		if (fd >= 0)
			return fd;
	}
	fail_as(FAILURE_DENIED, "cannot open '%s' as process %d has it mapped: %s; run as root",
		mapping->path, pid,
		mapping->deleted ? "it was deleted or replaced"
				 : "it is unreadable or out of reach");
	blame_exit(pid);
	return -1;
}

static bool
adopt_file(struct proc_program *program, int fd, const char *path)
{
	struct stat status;

	proc_program_deinit(program);
	if (fstat(fd, &status) != 0)
		return fail_errno("cannot examine '%s'", path);
	program->device = status.st_dev;
	program->inode = status.st_ino;
	return image_open_fd(&program->image, fd, path);
}

static bool
find_bias_from_entry(struct proc_program *program, pid_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/auxv", tid);
	AUTO(buffer_deinit) struct buffer vector = {0};

	if (!read_whole_file(path, MAX_AUXV_SIZE, &vector))
		return false;
	for (struct cursor cursor = cursor_over(buffer_bytes(&vector)); cursor_left(&cursor);) {
		const uint64_t type = cursor_u64(&cursor), value = cursor_u64(&cursor);

		if (type == AT_ENTRY) {
			program->bias = value - program->image.header.e_entry;
			return true;
		}
	}
	return fail_as(FAILURE_BUSY, "process %d is still starting; try again", tid);
}

/* A shared object can be run, as the C library can, but only a loader needs no other to do it. */
static bool
is_loader(const struct image *image)
{
	uint64_t name;

	vec_for_each (segment, &image->segments) {
		if (segment->p_type == PT_INTERP)
			return false;
	}
	return !image_is_executable(image) && image_dynamic(image, DT_SONAME, &name);
}

static bool
find_loaded_program(struct proc_program *program, pid_t tid)
{
	AUTO(maps_deinit) struct maps maps = {0};

	if (!maps_read_process(&maps, tid))
		return false;
	vec_for_each (mapping, &maps) {
		if (!(mapping->protection & PROT_EXEC) || !mapping->inode)
			continue;

		AUTO(close_fd) int fd = proc_open_mapped_file(tid, mapping);
		if (fd >= 0 && adopt_file(program, fd, mapping->path) &&
		    image_is_executable(&program->image) &&
		    image_bias_of_mapping(&program->image, mapping->start,
					  mapping->end - mapping->start, mapping->offset,
					  &program->bias)) {
			program->through_loader = true;
			return true;
		}
	}
	return fail_as(FAILURE_BUSY,
		       "process %d runs the dynamic loader, with no program that can be read; "
		       "try again, or run as root",
		       tid);
}

bool
proc_program_open(struct proc_program *program, pid_t pid)
{
	const pid_t tid = proc_live_thread(pid) ?: pid;
	AUTO_FREE char *path = proc_executable_path(tid);
	AUTO(close_fd) int fd = path ? proc_open_executable(tid) : -1;

	*program = (struct proc_program){0};
	return (fd >= 0 && adopt_file(program, fd, path) &&
		(is_loader(&program->image) ? find_loaded_program(program, tid)
					    : find_bias_from_entry(program, tid))) ||
	       blame_exit(pid);
}

void
proc_program_deinit(struct proc_program *program)
{
	image_deinit(&program->image);
	*program = (struct proc_program){0};
}
