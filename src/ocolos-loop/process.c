#include "ocolos-loop/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/bolt/bolted.h"
#include "lib/elf/image.h"
#include "lib/proc/procfs.h"

/*
 * Every loop, whatever its user and directory, finds the same lock, which goes away with the
 * process.  Only those who may trace it can open this file.
 */
static bool
lock(struct target *target)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/auxv", target->id.pid);

	target->lock = open(path, O_RDONLY | O_CLOEXEC);
	if (target->lock < 0)
		return proc_check_traceable(target->id.pid) && fail_errno("cannot open '%s'", path);
	if (flock(target->lock, LOCK_EX | LOCK_NB) == 0)
		return true;
	if (errno == EWOULDBLOCK)
		return fail("process %d already has an ocolos-loop; stop that one first",
			    target->id.pid);
	return fail_errno("cannot lock '%s'", path);
}

static bool
identify_process(struct process_id *id)
{
	static const char boot_id[] = "/proc/sys/kernel/random/boot_id";
	AUTO(close_fd) int fd = open(boot_id, O_RDONLY | O_CLOEXEC);
	struct proc_stat stat;

	if (fd < 0 || read(fd, id->boot, sizeof(id->boot) - 1) != sizeof(id->boot) - 1)
		return fail_errno("cannot read '%s'", boot_id);
	if (!proc_read_stat(id->pid, id->pid, &stat))
		return false;
	id->start_time = stat.start_time;
	return true;
}

static bool
identify_executable(struct target *target)
{
	AUTO(image_deinit) struct image image = {0};
	AUTO(close_fd) int fd = proc_open_executable(target->id.pid);

	if (fd < 0 || !(target->path = proc_executable_path(target->id.pid)) ||
	    !image_open_fd(&image, fd, target->path))
		return false;
	if (fstat(fd, &target->file) != 0)
		return fail_errno("cannot examine '%s'", target->path);
	if (image_is_bolted(&image))
		return fail(
			"process %d runs '%s', which llvm-bolt wrote; start it from the original",
			target->id.pid, target->path);
	target->fingerprint = XXH3_64bits(image.file.data, image.file.size);
	return true;
}

bool
target_open(struct target *target, pid_t pid)
{
	target->id.pid = pid;
	target->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (target->pidfd >= 0)
		return lock(target) && identify_process(&target->id) && identify_executable(target);
	if (errno == ESRCH)
		return fail("there is no process %d", pid);
	if (errno == EINVAL || errno == ENOENT)
		return fail("%d is a thread; give the id of its process", pid);
	return fail_errno("cannot watch process %d, which needs Linux 5.3 or later", pid);
}

void
target_deinit(struct target *target)
{
	close_fd(&target->pidfd);
	close_fd(&target->lock);
	free(target->path);
}

static bool
leads_to_executable(const struct target *target, const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && file.st_dev == target->file.st_dev &&
	       file.st_ino == target->file.st_ino;
}

char *
target_original(const struct target *target)
{
	AUTO_FREE char *link = xasprintf("/proc/%d/exe", proc_live_thread(target->id.pid));

	if (!target_is_running(target) || !leads_to_executable(target, link)) {
		fail("process %d no longer runs '%s'", target->id.pid, target->path);
		return NULL;
	}
	return xstrdup(leads_to_executable(target, target->path) ? target->path : link);
}

bool
target_cpu_seconds(const struct target *target, double *ret)
{
	uint64_t nanoseconds;

	if (!proc_cpu_time(target->id.pid, &nanoseconds))
		return false;
	*ret = (double)nanoseconds / 1e9;
	return true;
}

bool
target_is_running(const struct target *target)
{
	return proc_is_alive(target->id.pid, target->id.start_time);
}

bool
target_is(const struct target *target, const struct process_id *id)
{
	return id->pid == target->id.pid && id->start_time == target->id.start_time &&
	       strcmp(id->boot, target->id.boot) == 0;
}

bool
target_has_live_peer(const struct target *target, const struct process_id *id)
{
	return !target_is(target, id) && strcmp(id->boot, target->id.boot) == 0 &&
	       proc_is_alive(id->pid, id->start_time);
}
