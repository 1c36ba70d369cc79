#include "ocolos-swap/target.h"

#include <sys/file.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/tracee.h"
#include "ocolos-swap/module.h"

/* Long enough for a sampler's visit to pass, or a swap that was killed to let go. */
#define CLAIM_PATIENCE (1000 * MILLISECOND)

static bool
open_proc_file(const struct target *target, const char *name, int flags, int *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", target->live_tid, name);

	*ret = open(path, flags | O_CLOEXEC);
	if (*ret >= 0)
		return true;
	if (errno == EACCES || errno == EPERM)
		return proc_explain_refusal(target->pid, target->live_tid);
	return fail_errno("cannot open %s", path);
}

static bool
open_program(struct target *target)
{
	AUTO_FREE char *path = proc_executable_path(target->live_tid);
	AUTO(close_fd) int fd = path ? proc_open_executable(target->live_tid) : -1;
	struct image image = {0};

	if (fd >= 0 && image_open_fd(&image, fd, path))
		return program_init(&target->program, &image);
	image_deinit(&image);
	return false;
}

static bool
find_bias(struct target *target)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/auxv", target->live_tid);
	AUTO(buffer_deinit) struct buffer vector = {0};

	if (!read_whole_file(path, PAGE_BYTES, &vector))
		return false;
	for (struct cursor cursor = cursor_over(buffer_bytes(&vector)); cursor_left(&cursor);) {
		const uint64_t type = cursor_u64(&cursor), value = cursor_u64(&cursor);

		if (type == AT_ENTRY) {
			target->bias = value - target->program.image.header.e_entry;
			return true;
		}
	}
	return fail("%s gives no entry point; is the process still starting?", path);
}

bool
target_open(struct target *target, pid_t pid, uint64_t timeout)
{
	uint64_t leader;

	*target = (struct target){.pid = pid, .memory = -1, .pagemap = -1, .timeout = timeout};
	target->live_tid = proc_live_thread(pid);
	if (!target->live_tid)
		return fail("there is no process %d", pid);
	if (!proc_status_number(pid, "Tgid", 0, &leader))
		return false;
	if (leader != (uint64_t)pid)
		return fail("%d is a thread; give its process, %" PRIu64, pid, leader);
	if (!open_proc_file(target, "mem", O_RDWR, &target->memory) ||
	    !open_proc_file(target, "pagemap", O_RDONLY, &target->pagemap))
		return false;

	struct proc_stat live;
	if (!proc_read_stat(pid, pid, &target->stat) ||
	    !proc_read_stat(pid, target->live_tid, &live))
		return false;
	target->stat.start_brk = live.start_brk;
	return open_program(target) && find_bias(target) && modules_update(target) &&
	       target_check_alive(target);
}

void
target_deinit(struct target *target)
{
	modules_deinit(target);
	maps_deinit(&target->maps);
	program_deinit(&target->program);
	close_fd(&target->memory);
	close_fd(&target->pagemap);
}

/* Only those who may trace the process can open the file that bears the lock. */
static bool
try_claim(const struct target *target)
{
	struct thread_ids threads = {0};

	if (flock(target->memory, LOCK_EX | LOCK_NB) != 0)
		return fail("another ocolos-swap is at work on process %d; wait for it to finish",
			    target->pid);
	bool untraced = proc_list_threads(target->pid, &threads);
	vec_for_each (tid, &threads)
		if (untraced && proc_tracer(*tid))
			untraced = proc_explain_refusal(target->pid, *tid);
	vec_deinit(&threads);
	return untraced;
}

bool
target_claim(struct target *target)
{
	const uint64_t deadline = tracee_clock() + CLAIM_PATIENCE;

	while (!try_claim(target)) {
		if (!target_check_alive(target) || tracee_clock() >= deadline)
			return false;
		usleep(5000);
	}
	return true;
}

bool
target_check_alive(const struct target *target)
{
	const uint64_t entry = target->program.image.header.e_entry + target->bias;
	char byte;

	return pread(target->memory, &byte, 1, (off_t)entry) == 1 ||
	       fail("process %d has exited or started another program", target->pid);
}

bool
target_read(const struct target *target, uint64_t address, void *data, size_t size)
{
	return pread(target->memory, data, size, (off_t)address) == (ssize_t)size ||
	       fail("cannot read process %d at %#" PRIx64, target->pid, address);
}

bool
target_write(const struct target *target, uint64_t address, const void *data, size_t size)
{
	return pwrite(target->memory, data, size, (off_t)address) == (ssize_t)size ||
	       fail("cannot write to process %d at %#" PRIx64
		    "; does proc_mem.force_override or a security module forbid it?",
		    target->pid, address);
}

uint8_t *
target_page_states(const struct target *target, uint64_t start, uint64_t end)
{
	enum { FILE_BIT = 61, SWAPPED_BIT = 62 };
	const size_t count = (end - start) / PAGE_BYTES;
	AUTO_FREE uint64_t *words = xcalloc(count, sizeof(*words));
	const off_t offset = (off_t)(start / PAGE_BYTES * sizeof(*words));
	const size_t size = count * sizeof(*words);

	if (pread(target->pagemap, words, size, offset) != (ssize_t)size) {
		fail("cannot read the page map of process %d", target->pid);
		return NULL;
	}
	uint8_t *const states = xcalloc(count, 1);
	for (size_t i = 0; i < count; i++)
		if (words[i] >> SWAPPED_BIT) /* or present, which is the next bit */
			states[i] = words[i] >> FILE_BIT & 1 ? PAGE_OF_FILE : PAGE_PRIVATE;
	return states;
}

bool
target_is_static(const struct target *target)
{
	vec_for_each (segment, &target->program.image.segments)
		if (segment->p_type == PT_INTERP)
			return false;
	return true;
}

uint64_t
target_symbol(const struct target *target, const char *name)
{
	const struct symbol *const symbol = symbol_by_name(&target->program.symbols, name);

	return symbol ? symbol->address + target->bias : 0;
}
