#include "ocolos-loop/service/shares.h"

#include "lib/perf/reader.h"

static struct build *
build_containing(const struct member *member, uint64_t address)
{
	vec_for_each (object, &member->objects)
		if (address >= object->code.start && address < object->code.end)
			return object->build;
	return NULL;
}

/* A process that came and went unseen is most likely a child, with its parent's addresses. */
static struct build *
place(const struct roster *roster, pid_t pid, uint64_t address)
{
	const struct member *const known = roster_member(roster, pid);
	struct build *build = known ? build_containing(known, address) : NULL;

	for (size_t i = 0; !known && !build && i < roster->members.count; i++)
		build = build_containing(roster->members.items[i], address);
	return build;
}

/* A burst of lbrsample's often ends in a system call, so it is its start that tells of time. */
static void
count(struct shares *shares, const struct roster *roster, const struct perf_sample *sample)
{
	const size_t branches = sample->branch_count;
	struct build *const build = place(
		roster, sample->pid, branches ? sample->branches[branches - 1].from : sample->ip);

	shares->samples++;
	vec_for_each (share, &shares->of_builds)
		if (share->build == build) {
			share->samples++;
			return;
		}
	if (build)
		vec_push(&shares->of_builds, (struct share){build, 1});
}

bool
shares_add(struct shares *shares, const struct roster *roster, const char *recording)
{
	struct input *const input = input_create(recording);
	struct perf_record record;
	bool read;

	if (!input)
		return false;

	struct perf_reader *const reader = perf_reader_create(input);
	while ((read = perf_reader_next(reader, &record)) && record.kind != PERF_END)
		if (record.kind == PERF_SAMPLE)
			count(shares, roster, &record.sample);
	perf_reader_destroy(reader);
	input_destroy(input);
	return read;
}

void
shares_deinit(struct shares *shares)
{
	vec_deinit(&shares->of_builds);
}

uint64_t
descendants_cpu_ticks(pid_t pid)
{
	AUTO(service_deinit) struct service family = {0};
	struct proc_stat stat;
	uint64_t ticks = 0;

	if (!service_init(&family, &(struct selector){.pid = pid, .children = true}))
		return 0;
	vec_for_each (process, &family.processes)
		if (proc_read_process_stat(process->pid, &stat))
			ticks += stat.children_ticks +
				 (process->pid == pid ? 0 : stat.user_ticks + stat.system_ticks);
	return ticks;
}
