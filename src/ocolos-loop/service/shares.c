#include "ocolos-loop/service/shares.h"

#include "lib/perf/reader.h"

enum { LEAST_SAMPLES = 5, MOST_OLD_SAMPLES = 500 };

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

bool
object_is_named(const struct options *options, const struct object *object)
{
	return object->is_executable ? serves_one_process(options) : options->libraries.count > 0;
}

uint64_t
sample_origin(const struct perf_sample *sample)
{
	return sample->branch_count ? sample->branches[sample->branch_count - 1].from : sample->ip;
}

static void
count(void *context, const struct perf_record *record)
{
	const struct roster *const roster = context;

	if (record->kind != PERF_SAMPLE)
		return;

	struct build *const build =
		place(roster, record->sample.pid, sample_origin(&record->sample));
	roster->catalog->samples++;
	if (build)
		build->samples++;
}

static void
fade(struct catalog *catalog)
{
	for (; catalog->samples > MOST_OLD_SAMPLES; catalog->samples /= 2)
		vec_for_each (build, &catalog->builds)
			(*build)->samples /= 2;
}

bool
shares_add(const struct roster *roster, const char *recording)
{
	fade(roster->catalog);
	return perf_read_file(recording, count, (void *)roster);
}

bool
build_is_hot(const struct catalog *catalog, const struct build *build)
{
	return build->samples >= LEAST_SAMPLES &&
	       (double)build->samples >= LEAST_BUILD_SHARE * (double)catalog->samples;
}

uint64_t
descendants_cpu_ticks(pid_t pid)
{
	AUTO(service_deinit) struct service tree = {0};
	struct proc_stat stat;
	uint64_t ticks = 0;

	if (!service_init(&tree, &(struct selector){.pid = pid, .children = true}))
		return 0;
	vec_for_each (process, &tree.processes)
		if (proc_read_process_stat(process->pid, &stat))
			ticks += stat.children_ticks +
				 (process->pid == pid ? 0 : stat.user_ticks + stat.system_ticks);
	return ticks;
}
