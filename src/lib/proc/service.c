#include "lib/proc/service.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/proc/cgroup.h"
#include "lib/proc/executable.h"

/* A deeper chain of parents can only be a circle, made by pids being reused as we read. */
enum { MOST_ANCESTORS = 1024 };

static struct file_id
identify_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? (struct file_id){status.st_dev, status.st_ino}
					: (struct file_id){0};
}

static struct file_id
identify_link(pid_t tid, const char *name)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", tid, name);

	return identify_file(path);
}

static bool
is_same_file(struct file_id a, struct file_id b)
{
	return a.inode && a.inode == b.inode && a.device == b.device;
}

/* False unless it lives and runs user code.  This leaves out the executable, which costs more. */
static bool
describe(pid_t pid, struct service_process *ret, pid_t *ret_live_thread)
{
	struct proc_stat stat;

	if (!proc_read_stat(pid, pid, &stat) || proc_is_kernel_thread(pid, &stat))
		return false;
	*ret = (struct service_process){
		.pid = pid, .parent = stat.parent, .start_time = stat.start_time};
	*ret_live_thread = proc_stat_has_exited(&stat) ? proc_live_thread(pid) : pid;
	if (*ret_live_thread != pid && !proc_read_stat(pid, *ret_live_thread, &stat))
		return false;
	ret->start_stack = stat.start_stack;
	return true;
}

const struct service_process *
service_find(const struct service *service, pid_t pid)
{
	const struct service_process *const all = service->processes.items;
	const size_t below = count_up_to(all, service->processes.count, pid, pid);

	return below && all[below - 1].pid == pid ? &all[below - 1] : NULL;
}

static const struct service_process *
find_same(const struct service *service, pid_t pid, uint64_t start_time)
{
	const struct service_process *const known = service_find(service, pid);

	return known && known->start_time == start_time ? known : NULL;
}

/* No process is older than its parent, so the search ends at the age of the first member. */
static bool
descends_from_member(const struct service *service, const struct service_process *process)
{
	struct proc_stat stat = {.parent = process->parent, .start_time = process->start_time};

	for (int depth = 0; depth < MOST_ANCESTORS && stat.start_time >= service->began; depth++) {
		const pid_t pid = stat.parent;

		if (!pid || !proc_read_stat(pid, pid, &stat))
			break;
		if (find_same(service, pid, stat.start_time))
			return true;
	}
	return false;
}

static bool
is_in_unit(const struct service *service, pid_t tid)
{
	AUTO_FREE char *cgroups = proc_read_text(tid, tid, "cgroup");

	return cgroups && cgroups_name_unit(cgroups, service->unit);
}

static bool
is_listed(const struct service *service, pid_t pid)
{
	return thread_ids_contain(&service->listed, pid);
}

/* What ran from the file's path has been replaced by it, unless that path is a container's own. */
static bool
is_selected_file(const struct service *service, pid_t tid, struct file_id file, const char *path)
{
	if (is_same_file(file, service->exe_file))
		return true;
	if (strcmp(path, service->exe_path) != 0)
		return false;

	AUTO_FREE char *in_its_root = xasprintf("root%s", path);
	return is_same_file(identify_link(tid, in_its_root), service->exe_file);
}

/* An upgrade may rename the old file, which old workers and their children go on running. */
static bool
runs_as_before(const struct service *service, const struct service_process *process)
{
	const struct service_process *const known =
		find_same(service, process->pid, process->start_time)
			?: service_find(service, process->parent);

	return known && is_same_file(known->executable, process->executable);
}

static bool
runs_exe(const struct service *service, const struct service_process *process, pid_t tid)
{
	AUTO_FREE char *path = proc_executable_path(tid);
	AUTO(proc_program_deinit) struct proc_program program = {0};

	if (!path)
		return false;
	if (is_selected_file(service, tid, process->executable, path))
		return true;
	/* Only what is named like a loader is worth opening. */
	if (!text_starts_with(text_of(strrchr(path, '/') ?: ""), "/ld-"))
		return runs_as_before(service, process);
	return proc_program_open(&program, tid) &&
	       is_selected_file(service, tid, (struct file_id){program.device, program.inode},
				program.image.path);
}

static bool
examine(const struct service *service, pid_t pid, struct service_process *ret)
{
	const struct selector *const selector = &service->selector;
	pid_t tid;

	if (pid == getpid() || !describe(pid, ret, &tid))
		return false;
	/* What we started is our helper, unless it was named. */
	if (selector->pid ? !find_same(service, pid, ret->start_time) &&
				    !(selector->children && descends_from_member(service, ret))
			  : ret->parent == getpid())
		return false;
	if ((selector->unit && !is_in_unit(service, tid)) ||
	    (selector->cgroup && !is_listed(service, pid)))
		return false;
	ret->executable = identify_link(tid, "exe");
	return !selector->exe || runs_exe(service, ret, tid);
}

/* The name may be a symbolic link that an upgrade turns to another file. */
static bool
resolve_exe(struct service *service)
{
	char *const path = realpath(service->selector.exe, NULL);

	service->exe_file = identify_file(service->selector.exe);
	if (!service->exe_file.inode) {
		free(path);
		return fail_errno("cannot find '%s'", service->selector.exe);
	}
	free(service->exe_path);
	/* A path through /proc/PID/root leads to a container's file, which we may have no name for.
	 */
	service->exe_path =
		xstrdup(path && is_same_file(identify_file(path), service->exe_file) ? path : "");
	free(path);
	return true;
}

static bool
list_candidates(struct service *service)
{
	const struct selector *const selector = &service->selector;

	if (selector->cgroup)
		return cgroup_list_processes(selector->cgroup, &service->listed) ||
		       failure_kind() != FAILURE_DENIED;
	if (!selector->pid || selector->children)
		return proc_list_processes(&service->listed);
	service->listed.count = 0;
	vec_push(&service->listed, selector->pid);
	return true;
}

bool
service_update(struct service *service)
{
	__typeof__(service->processes) found = {0};

	if (service->selector.exe)
		resolve_exe(service);
	if (!list_candidates(service))
		return false;
	vec_for_each (pid, &service->listed) {
		struct service_process process;

		if (examine(service, *pid, &process))
			vec_push(&found, process);
	}
	vec_deinit(&service->processes);
	service->processes = found;
	return true;
}

bool
service_admit(struct service *service, pid_t pid)
{
	__auto_type const all = &service->processes;
	struct service_process process;

	if ((service->selector.cgroup && !is_listed(service, pid) && !list_candidates(service)) ||
	    !examine(service, pid, &process))
		return false;

	size_t below = count_up_to(all->items, all->count, pid, pid);
	if (!service_find(service, pid)) {
		vec_push(all, process);
		memmove(all->items + below + 1, all->items + below,
			(all->count - 1 - below) * sizeof(process));
		below++;
	}
	all->items[below - 1] = process;
	return true;
}

bool
service_has_ended(const struct service *service)
{
	return service->selector.pid && !service->processes.count;
}

static bool
start_from_pid(struct service *service)
{
	struct selector *const selector = &service->selector;
	struct service_process process;
	uint64_t leader;
	pid_t tid;

	if (proc_status_number(selector->pid, "Tgid", 0, &leader))
		selector->pid = (pid_t)leader;
	service->name = xasprintf("process %d%s", selector->pid,
				  selector->children ? " and its children" : "");
	if (!proc_live_thread(selector->pid))
		return fail_as(FAILURE_GONE, "no running process has pid %d", selector->pid);
	if (describe(selector->pid, &process, &tid)) {
		service->began = process.start_time;
		vec_push(&service->processes, process);
	}
	return true;
}

static bool
start(struct service *service)
{
	const struct selector *const selector = &service->selector;

	if (selector->unit) {
		service->unit = cgroup_unit_name(selector->unit);
		service->name = xasprintf("unit %s", service->unit);
		return true;
	}
	if (selector->cgroup) {
		service->name = xasprintf("control group '%s'", selector->cgroup);
		return cgroup_list_processes(selector->cgroup, &service->listed);
	}
	if (selector->exe) {
		service->name = xasprintf("executable '%s'", selector->exe);
		return resolve_exe(service);
	}
	return start_from_pid(service);
}

bool
service_init(struct service *service, const struct selector *selector)
{
	*service = (struct service){.selector = *selector};
	return start(service) && service_update(service);
}

void
service_deinit(struct service *service)
{
	free(service->name);
	free(service->unit);
	free(service->exe_path);
	vec_deinit(&service->processes);
	vec_deinit(&service->listed);
}
