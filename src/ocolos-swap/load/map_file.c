#include "ocolos-swap/load/map_file.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "ocolos-swap/load/remote_call.h"
#include "ocolos-swap/load/sandbox.h"
#include "ocolos-swap/load/stub.h"

/* System calls that older C libraries do not name. */
enum { PIDFD_OPEN = 434, PIDFD_GETFD = 438 };

/* A control message with one descriptor. */
struct passed_file {
	struct {
		size_t length;
		int level, type;
	} header;
	int fd;
} __attribute__((packed, aligned(4)));

/* The stub's scratch page. */
struct scratch {
	struct passed_file file;
	int sockets[2];
	struct msghdr message;
	char path[STUB_SCRATCH_BYTES / 2];
};

_Static_assert(offsetof(struct scratch, file.fd) == STUB_DESCRIPTORS_OFFSET &&
		       offsetof(struct scratch, sockets) == STUB_DESCRIPTORS_OFFSET + sizeof(int),
	       "the stub closes the descriptors");

struct errand {
	const struct store *store;
	const char *name;
	int fd; /* ours */
	uint64_t address, size, protection;
	bool is_taken;
};

static bool
fail_to(const struct remote *remote, const struct errand *errand, const char *verb, int64_t result)
{
	const bool is_denied = result == -EACCES || result == -EPERM;

	return fail_as(
		is_denied ? FAILURE_DENIED : FAILURE_OTHER, "process %d cannot %s %s/%s: %s; %s",
		remote->process->pid, verb, errand->store->path, errand->name,
		strerror((int)-result),
		is_denied ? "let AppArmor or SELinux allow it, or choose a --store that they do"
			  : "raise its limits, or try again");
}

static bool
open_by_path(struct remote *remote, const struct errand *errand, int64_t *ret)
{
	const uint64_t path = remote->scratch + offsetof(struct scratch, path);
	struct stat ours, its;

	if (!remote_open(remote, &SYSTEM_CALL(openat, (uint64_t)AT_FDCWD, path, MAPPED_FILE_FLAGS),
			 ret))
		return false;
	if (*ret < 0)
		return fail_to(remote, errand, "open", *ret);
	AUTO_FREE char *opened = xasprintf("/proc/%d/fd/%" PRId64, remote->tracee->tid, *ret);
	return (stat(opened, &its) == 0 && fstat(errand->fd, &ours) == 0 &&
		its.st_dev == ours.st_dev && its.st_ino == ours.st_ino) ||
	       fail("process %d sees another file at %s/%s; choose another --store",
		    remote->process->pid, errand->store->path, errand->name);
}

/* A copy of one of the process's descriptors, or -1. */
static int
copy_descriptor(pid_t pid, int fd)
{
	AUTO(close_fd) int process = (int)syscall(PIDFD_OPEN, pid, 0);

	return process < 0 ? -1 : (int)syscall(PIDFD_GETFD, process, fd, 0);
}

static bool
send_file(pid_t pid, int its_socket, int fd)
{
	AUTO(close_fd) int socket = copy_descriptor(pid, its_socket);
	struct passed_file file = {{sizeof(file), SOL_SOCKET, SCM_RIGHTS}, fd};
	const struct msghdr message = {.msg_control = &file, .msg_controllen = sizeof(file)};

	return (socket >= 0 && sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 0) ||
	       fail_errno("cannot pass a file to process %d", pid);
}

/* The target makes a pair of sockets, and we send the file to one end through the other. */
static bool
open_by_socket(struct remote *remote, const struct errand *errand, int64_t *ret)
{
	const struct process *const process = remote->process;
	const uint64_t sockets = remote->scratch + offsetof(struct scratch, sockets);
	const uint64_t message = remote->scratch + offsetof(struct scratch, message);
	const struct msghdr header = {.msg_control = (void *)remote->scratch,
				      .msg_controllen = sizeof(struct passed_file)};
	int ends[2], fd;

	if (!remote_call(remote, &SYSTEM_CALL(socketpair, AF_UNIX, PASSING_SOCKET_TYPE, 0, sockets),
			 ret))
		return false;
	if (*ret < 0)
		return fail_to(remote, errand, "receive", *ret);
	if (!process_read(process, sockets, ends, sizeof(ends)) ||
	    !send_file(process->pid, ends[0], errand->fd) ||
	    !process_write(process, message, &header, sizeof(header)) ||
	    !remote_call(remote, &SYSTEM_CALL(recvmsg, (uint64_t)ends[1], message, PASSING_FLAGS),
			 ret) ||
	    !process_read(process, remote->scratch + STUB_DESCRIPTORS_OFFSET, &fd, sizeof(fd)))
		return false;
	if (fd < 0)
		return fail_to(remote, errand, "receive", *ret < 0 ? *ret : -EACCES);
	*ret = fd;
	return true;
}

static bool
open_and_map(struct remote *remote, void *context)
{
	struct errand *const errand = context;
	struct scratch scratch = {.file.fd = -1, .sockets = {-1, -1}};
	int64_t fd, result;

	snprintf(scratch.path, sizeof(scratch.path), "%s/%s", errand->store->path, errand->name);
	if (!remote_map_scratch(remote, (struct bytes){(uint8_t *)&scratch, sizeof(scratch)}) ||
	    !(errand->store->is_reachable ? open_by_path : open_by_socket)(remote, errand, &fd) ||
	    !remote_call(remote,
			 &SYSTEM_CALL(mmap, errand->address, errand->size, errand->protection,
				      MAP_EXACTLY_THERE, (uint64_t)fd, 0),
			 &result))
		return false;
	if (result < 0 && result != -EEXIST)
		return fail_to(remote, errand, "map", result);
	errand->is_taken = (uint64_t)result != errand->address;
	/* Before Linux 4.17 the address is only a hint. */
	return !errand->is_taken || result < 0 ||
	       remote_call(remote, &SYSTEM_CALL(munmap, (uint64_t)result, errand->size), &result);
}

static bool
check_passing(const struct process *process, const struct store *store)
{
	return copy_descriptor(process->pid, -1) >= 0 || errno == EBADF ||
	       fail_as(FAILURE_UNSUPPORTED,
		       "process %d cannot reach %s, and no file can be passed to it (that takes Linux "
		       "5.6): %s; give a --store that it can read",
		       process->pid, store->root, strerror(errno));
}

static bool
check_descriptors(const struct process *process, uint64_t needed)
{
	struct rlimit limit;
	struct stat status;

	if (prlimit(process->pid, RLIMIT_NOFILE, NULL, &limit) != 0)
		return true;
	for (uint64_t fd = limit.rlim_cur; needed && fd--;) {
		AUTO_FREE char *path = xasprintf("/proc/%d/fd/%" PRIu64, process->live_tid, fd);

		needed -= lstat(path, &status) != 0;
	}
	return !needed || fail("process %d has no file descriptor to spare; raise its limit with "
			       "prlimit --nofile",
			       process->pid);
}

static bool
check_address_space(const struct process *process, uint64_t needed)
{
	struct rlimit limit;

	vec_for_each (mapping, &process->maps)
		needed += mapping->end - mapping->start;
	return prlimit(process->pid, RLIMIT_AS, NULL, &limit) != 0 || needed <= limit.rlim_cur ||
	       fail("process %d is at its limit of address space; raise that with prlimit --as",
		    process->pid);
}

bool
map_file_check(const struct process *process, const struct store *store, uint64_t size)
{
	return remote_check(process) && (store->is_reachable || check_passing(process, store)) &&
	       check_descriptors(process, store->is_reachable ? 1 : STUB_DESCRIPTOR_COUNT) &&
	       check_address_space(process, size + STUB_SCRATCH_BYTES);
}

bool
map_file(struct process *process, const struct store *store, const char *name, uint64_t address,
	 uint64_t size, int protection)
{
	AUTO(close_fd) int fd = store_open_file(store, name);
	struct errand errand = {store, name, fd, address, size, (uint64_t)protection};
	const bool ran = fd >= 0 && remote_run(process, open_and_map, &errand);

	if (!ran || errand.is_taken)
		store_remove(store, name);
	if (!ran || !objects_update(process))
		return false;
	return !errand.is_taken ||
	       fail_as(FAILURE_BUSY, "process %d took the address of %s first; try again",
		       process->pid, name);
}
