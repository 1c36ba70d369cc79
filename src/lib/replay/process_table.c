#include "lib/replay/process_table.h"

struct task {
	int64_t id;
	struct sampled_process *process;
};

void
sampled_process_clear(struct sampled_process *process)
{
	address_space_clear(&process->space);
	vec_deinit(&process->anonymous);
	*process = (struct sampled_process){.pid = process->pid, .version = process->version};
}

void
process_table_deinit(struct process_table *table)
{
	vec_for_each (process, &table->all) {
		sampled_process_clear(*process);
		free(*process);
	}
	vec_deinit(&table->all);
	table_deinit(&table->tasks);
}

static struct task *
task_of(struct process_table *table, int64_t id)
{
	struct task *const task = table_find(&table->tasks, &id);

	if (task)
		return task;
	if (table->tasks.count < MOST_TASKS)
		return table_add(&table->tasks, struct task, &id);
	fail("more than %d processes and threads; split the input", MOST_TASKS);
	return NULL;
}

/* A pid may once have been the tid of another process's thread. */
static struct sampled_process *
process_of(struct process_table *table, int32_t id, bool is_pid)
{
	struct task *const task = task_of(table, id);

	if (task && (!task->process || (is_pid && task->process->pid != id))) {
		task->process = xcalloc(1, sizeof(*task->process));
		task->process->pid = id;
		vec_push(&table->all, task->process);
	}
	return task ? task->process : NULL;
}

struct sampled_process *
process_by_pid(struct process_table *table, int32_t pid)
{
	return process_of(table, pid, true);
}

struct sampled_process *
process_by_pid_or_tid(struct process_table *table, int32_t id)
{
	return process_of(table, id, false);
}

static bool
inherit(struct sampled_process *child, const struct sampled_process *parent)
{
	sampled_process_clear(child);
	if (parent->source != SPACE_MAPPED)
		return true;
	child->source = SPACE_MAPPED;
	child->is_complete = true;
	child->build_path = parent->build_path;
	return address_space_copy_over(&child->space, &parent->space);
}

bool
process_table_apply(struct process_table *table, const struct perf_record *record)
{
	const struct perf_task *const task = &record->task;
	struct sampled_process *const process = process_by_pid(table, task->pid);
	struct task *const thread = process ? task_of(table, task->tid) : NULL;

	if (!thread)
		return false;
	thread->process = process;
	if (record->kind == PERF_EXEC) {
		sampled_process_clear(process);
		process->is_complete = true;
	}
	if (record->kind != PERF_FORK || task->parent_pid == task->pid)
		return true;

	const struct sampled_process *const parent = process_by_pid(table, task->parent_pid);
	return parent && inherit(process, parent);
}
