#include "lbrsample/announce.h"

#include "lbrsample/identify.h"
#include "lib/proc/executable.h"

static void
announced_destroy(struct announced *announced)
{
	maps_deinit(&announced->maps);
	free(announced->program);
	free(announced);
}

void
announcer_deinit(struct announcer *announcer)
{
	vec_for_each (announced, &announcer->processes)
		announced_destroy(*announced);
	vec_deinit(&announcer->processes);
}

static bool
is_known(const struct maps *known, const struct mapping *mapping)
{
	const struct mapping *const old = maps_find_containing(known, mapping->start);

	return old && old->protection & PROT_EXEC && old->start == mapping->start &&
	       old->end == mapping->end && old->offset == mapping->offset &&
	       old->inode == mapping->inode && strcmp(old->path, mapping->path) == 0;
}

static bool
announce_new(const struct announcer *announcer, const struct announced *announced,
	     const struct maps *known, const struct maps *maps)
{
	AUTO_VEC(struct perf_mapping) others = {0};

	vec_for_each (mapping, maps) {
		if (!(mapping->protection & PROT_EXEC) || is_known(known, mapping))
			continue;

		const struct perf_mapping record =
			identify_mapping(announced->process.pid, maps, mapping);
		if (!text_is(record.path, announced->program))
			vec_push(&others, record);
		else if (!perf_write_mapping(announcer->writer, &record))
			return false;
	}
	vec_for_each (record, &others) {
		if (!perf_write_mapping(announcer->writer, record))
			return false;
	}
	return true;
}

/* `known` is what the reader takes the mappings to be. */
static bool
read_mappings(const struct announcer *announcer, struct announced *announced,
	      const struct maps *known)
{
	struct maps maps = {0};

	if (!maps_read_process(&maps, announced->process.pid))
		return true;

	const bool written = announce_new(announcer, announced, known, &maps);
	maps_deinit(&announced->maps);
	announced->maps = maps;
	return written;
}

bool
announce_mappings(const struct announcer *announcer, struct announced *announced)
{
	return read_mappings(announcer, announced, &announced->maps);
}

static struct announced *
find_announced(const struct announcer *announcer, pid_t pid)
{
	vec_for_each (announced, &announcer->processes) {
		if ((*announced)->process.pid == pid)
			return *announced;
	}
	return NULL;
}

static bool
run_same_image(const struct service_process *a, const struct service_process *b)
{
	return a->start_stack == b->start_stack && a->executable.inode == b->executable.inode &&
	       a->executable.device == b->executable.device;
}

static bool
is_up_to_date(const struct announced *announced, const struct service_process *process)
{
	return announced && announced->maps.count &&
	       announced->process.start_time == process->start_time &&
	       run_same_image(&announced->process, process);
}

/* Makes or empties the entry for a process.  An earlier user of its pid must have exited. */
static bool
begin_entry(struct announcer *announcer, const struct service_process *process, const char *program,
	    struct announced **ret)
{
	struct announced *announced = find_announced(announcer, process->pid);
	const bool is_reused = announced && announced->process.start_time != process->start_time;

	if (!announced) {
		announced = xcalloc(1, sizeof(*announced));
		vec_push(&announcer->processes, announced);
	}
	maps_deinit(&announced->maps);
	free(announced->program);
	*announced = (struct announced){.process = *process, .program = xstrdup(program)};
	*ret = announced;
	return !is_reused || perf_write_exit(announcer->writer, process->pid);
}

static bool
announce_afresh(struct announcer *announcer, const struct service_process *process, bool is_exec,
		struct announced **ret)
{
	AUTO(proc_program_deinit) struct proc_program program = {0};

	*ret = NULL;
	if (!proc_program_open(&program, process->pid))
		return true;
	return begin_entry(announcer, process, program.image.path, ret) &&
	       (!is_exec ||
		perf_write_exec(announcer->writer, process->pid, basename(program.image.path))) &&
	       announce_mappings(announcer, *ret);
}

static bool
find_member(struct announcer *announcer, pid_t pid, struct service_process *ret)
{
	if (!service_admit(announcer->service, pid))
		return false;
	*ret = *service_find(announcer->service, pid);
	return true;
}

/* A child starts with its parent's mappings, whose files then need not be read again. */
static bool
announce_birth(struct announcer *announcer, const struct service_process *process,
	       struct announced **ret)
{
	struct service_process now;

	if (!find_member(announcer, process->parent, &now))
		return announce_afresh(announcer, process, false, ret);

	struct announced *parent = find_announced(announcer, now.pid);
	if (!run_same_image(process, &now))
		return announce_afresh(announcer, process, true, ret);
	if (!is_up_to_date(parent, &now) && !announce_afresh(announcer, &now, parent, &parent))
		return false;
	if (!parent)
		return announce_afresh(announcer, process, false, ret);
	return begin_entry(announcer, process, parent->program, ret) &&
	       perf_write_fork(announcer->writer, process->pid, now.pid) &&
	       read_mappings(announcer, *ret, &parent->maps);
}

bool
announce_process(struct announcer *announcer, pid_t pid, struct announced **ret)
{
	struct announced *const known = find_announced(announcer, pid);
	struct service_process process;
	bool written = true;

	*ret = NULL;
	if (!find_member(announcer, pid, &process))
		return true;
	if (is_up_to_date(known, &process))
		*ret = known;
	else if (known && known->process.start_time == process.start_time)
		written = announce_afresh(announcer, &process, true, ret);
	else
		written = announce_birth(announcer, &process, ret);
	if (*ret && !(*ret)->maps.count)
		*ret = NULL;
	return written;
}

bool
announce_exits(struct announcer *announcer)
{
	__auto_type const all = &announcer->processes;

	for (size_t i = all->count; i--;) {
		const struct service_process process = all->items[i]->process;
		const struct service_process *const member =
			service_find(announcer->service, process.pid);

		if (member && member->start_time == process.start_time)
			continue;
		announced_destroy(all->items[i]);
		all->items[i] = all->items[--all->count];
		if (!perf_write_exit(announcer->writer, process.pid))
			return false;
	}
	return true;
}
