#include "ocolos-swap/process/process.h"

#include <sys/file.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/proc/executable.h"
#include "lib/proc/traceable.h"

/* Long enough for a swap that was killed to let go. */
#define CLAIM_PATIENCE (1000 * MILLISECOND)

static bool
open_proc_file(const struct process *process, const char *name, int flags, int *ret)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", process->live_tid, name);

	*ret = open(path, flags | O_CLOEXEC);
	if (*ret >= 0)
		return true;
	if (errno == EACCES || errno == EPERM)
		return proc_explain_refusal(process->pid, process->live_tid);
	return fail_errno("cannot open %s", path);
}

/* Not by the mappings: a server may have moved all of its file to anonymous huge pages. */
static bool
open_executable(struct process *process)
{
	AUTO(proc_program_deinit) struct proc_program program = {0};

	if (!proc_program_open(&program, process->pid) ||
	    !maps_read_process(&process->maps, process->pid))
		return false;
	const struct mapping *const mapping =
		maps_find_containing(&process->maps, program.image.header.e_entry + program.bias);
	if (!mapping)
		return fail_as(FAILURE_BUSY, "process %d is still starting; try again",
			       process->pid);

	struct mapping text = *mapping;
	if (strcmp(text.path, program.image.path) != 0)
		text.inode = 0;
	process->executable = object_create(process->pid, &text);
	process->executable->role = OBJECT_PROGRAM;
	object_set_image(process->executable, &program.image, program.bias);
	return true;
}

bool
process_open(struct process *process, pid_t pid, uint64_t timeout)
{
	uint64_t leader;

	*process = (struct process){.pid = pid, .memory = -1, .pagemap = -1, .timeout = timeout};
	process->live_tid = proc_live_thread(pid);
	if (!process->live_tid)
		return fail_as(FAILURE_GONE, "there is no process %d", pid);
	if (!proc_status_number(pid, "Tgid", 0, &leader))
		return false;
	if (leader != (uint64_t)pid)
		return fail("%d is a thread; give its process, %" PRIu64, pid, leader);
	if (!open_proc_file(process, "mem", O_RDWR, &process->memory) ||
	    !open_proc_file(process, "pagemap", O_RDONLY, &process->pagemap))
		return false;

	struct proc_stat live;
	if (!proc_read_stat(pid, pid, &process->stat) ||
	    !proc_read_stat(pid, process->live_tid, &live))
		return false;
	process->stat.start_brk = live.start_brk;
	if (!open_executable(process) || !objects_update(process))
		return false;
	return process_check_alive(process);
}

static void
destroy_objects(struct object_list *objects, const struct object *except)
{
	vec_for_each (object, objects)
		if (*object != except)
			object_destroy(*object);
	vec_deinit(objects);
}

void
process_deinit(struct process *process)
{
	destroy_objects(&process->objects, process->executable);
	destroy_objects(&process->departed, process->executable);
	if (process->executable)
		object_destroy(process->executable);
	table_deinit(&process->spared);
	maps_deinit(&process->maps);
	close_fd(&process->memory);
	close_fd(&process->pagemap);
}

/* Only those who may trace the process can open the file that bears the lock. */
static bool
try_lock(const struct process *process)
{
	return flock(process->memory, LOCK_EX | LOCK_NB) == 0 ||
	       fail_as(FAILURE_BUSY,
		       "another ocolos-swap is at work on process %d; wait for it to finish",
		       process->pid);
}

/*
 * Our sampler has some thread of an idle process nearly all the time, but none for long.  A tracer
 * that has no name has exited meanwhile.
 */
static bool
is_passing(pid_t tracer)
{
	AUTO_FREE char *name = proc_status_text(tracer, "Name");

	return !name || strcmp(name, "lbrsample") == 0;
}

static bool
drop_untraced(const struct process *process, struct thread_ids *threads)
{
	size_t kept = 0;

	for (size_t i = 0; i < threads->count; i++) {
		const pid_t tracer = proc_tracer(threads->items[i]);

		if (tracer && !is_passing(tracer))
			threads->items[kept++] = threads->items[i];
	}
	threads->count = kept;
	return !kept || proc_explain_refusal(process->pid, threads->items[0]);
}

bool
process_claim(struct process *process)
{
	AUTO_FREE struct thread_ids threads = {0};
	const uint64_t deadline = clock_now() + CLAIM_PATIENCE;

	if (!proc_list_threads(process->pid, &threads))
		return false;
	while (!try_lock(process) || !drop_untraced(process, &threads)) {
		if (!process_check_alive(process) || clock_now() >= deadline)
			return false;
		usleep(5000);
	}
	return true;
}

bool
process_check_alive(const struct process *process)
{
	char byte;

	/* Where a live process has nothing mapped, this is an error and not the end of the file. */
	return pread(process->memory, &byte, 1, 0) != 0 ||
	       fail_as(FAILURE_GONE, "process %d has exited or started another program",
		       process->pid);
}

bool
process_read(const struct process *process, uint64_t address, void *data, size_t size)
{
	return pread(process->memory, data, size, (off_t)address) == (ssize_t)size ||
	       fail("cannot read process %d at %#" PRIx64, process->pid, address);
}

bool
process_write(const struct process *process, uint64_t address, const void *data, size_t size)
{
	return pwrite(process->memory, data, size, (off_t)address) == (ssize_t)size ||
	       fail("cannot write to process %d at %#" PRIx64, process->pid, address);
}

bool
process_write_text(const struct process *process, pid_t traced, uint64_t address, const void *data,
		   size_t size)
{
	if (process_write(process, address, data, size))
		return true;

	/* Opened first, so that it is known to lead to the same memory. */
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/mem", process->pid, traced);
	AUTO(close_fd) int memory = open(path, O_WRONLY | O_CLOEXEC);
	if (!process_check_alive(process))
		return false;
	return pwrite(memory, data, size, (off_t)address) == (ssize_t)size ||
	       fail_as(FAILURE_DENIED,
		       "cannot write to the code of process %d at %#" PRIx64
		       "; does proc_mem.force_override=never or a security module forbid it?",
		       process->pid, address);
}

uint8_t *
process_page_states(const struct process *process, uint64_t start, uint64_t end)
{
	enum { FILE_BIT = 61, SWAPPED_BIT = 62 };
	const size_t count = (end - start) / PAGE_BYTES;
	AUTO_FREE uint64_t *words = xcalloc(count, sizeof(*words));
	const off_t offset = (off_t)(start / PAGE_BYTES * sizeof(*words));
	const size_t size = count * sizeof(*words);

	if (pread(process->pagemap, words, size, offset) != (ssize_t)size) {
		fail("cannot read the page map of process %d", process->pid);
		return NULL;
	}
	uint8_t *const states = xcalloc(count, 1);
	for (size_t i = 0; i < count; i++)
		if (words[i] >> SWAPPED_BIT) /* or present, which is the next bit */
			states[i] = words[i] >> FILE_BIT & 1 ? PAGE_OF_FILE : PAGE_PRIVATE;
	return states;
}

bool
process_is_static(const struct process *process)
{
	vec_for_each (segment, &process->executable->image->segments)
		if (segment->p_type == PT_INTERP)
			return false;
	return true;
}
