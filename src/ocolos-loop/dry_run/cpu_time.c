#include "ocolos-loop/dry_run/cpu_time.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "lib/perf/reader.h"
#include "ocolos-loop/run/watch.h"
#include "ocolos-loop/service/shares.h"

struct ticks {
	double user, system;
};

struct announced {
	int32_t pid;
	struct address_range range;
	size_t file; /* in the files of struct cpu_time */
};

struct tally {
	struct cpu_time *time;
	VEC(struct announced) announcements;
};

static struct ticks
read_ticks(const struct roster *roster)
{
	struct ticks ticks = {0};
	struct proc_stat stat;

	vec_for_each (process, &roster->service.processes) {
		if (!proc_read_process_stat(process->pid, &stat))
			continue;
		ticks.user += (double)stat.user_ticks;
		ticks.system += (double)stat.system_ticks;
		if (!serves_one_process(roster->options)) {
			ticks.user += (double)(stat.children_ticks - stat.children_system_ticks);
			ticks.system += (double)stat.children_system_ticks;
		}
	}
	return ticks;
}

static size_t
file_named(struct cpu_time *time, struct text path)
{
	for (size_t i = 0; i < time->files.count; i++)
		if (text_is(path, time->files.items[i].path))
			return i;
	vec_push(&time->files, (struct file_time){xstrndup(path.data, path.length), 0});
	return time->files.count - 1;
}

/* A child that announced nothing has the addresses of some other process of the service. */
static const struct announced *
announced_at(const struct tally *tally, int32_t pid, uint64_t address)
{
	const struct announced *found = NULL;

	vec_for_each (next, &tally->announcements)
		if (address >= next->range.start && address < next->range.end &&
		    (next->pid == pid || !found || found->pid != pid))
			found = next;
	return found;
}

static void
take_record(void *context, const struct perf_record *record)
{
	struct tally *const tally = context;
	struct cpu_time *const time = tally->time;
	const struct perf_mapping *const mapping = &record->mapping;

	if (record->kind == PERF_MAPPING)
		vec_push(&tally->announcements,
			 (struct announced){mapping->pid,
					    {mapping->start, mapping->start + mapping->length},
					    file_named(time, mapping->path)});
	if (record->kind != PERF_SAMPLE)
		return;

	const struct announced *const place =
		announced_at(tally, record->sample.pid, sample_origin(&record->sample));
	time->samples++;
	if (place)
		time->files.items[place->file].share++;
}

static int
compare_shares(const void *a, const void *b)
{
	return COMPARE(((const struct file_time *)b)->share, ((const struct file_time *)a)->share);
}

bool
cpu_time_measure(struct cpu_time *time, const struct sampler *sampler, double seconds)
{
	const double began = watch_clock();
	const struct ticks before = read_ticks(sampler->roster);

	if (!sampler_record(sampler, seconds))
		return false;

	const struct ticks after = read_ticks(sampler->roster);
	const double system = fmax(0, after.system - before.system);
	const double all = fmax(0, after.user - before.user) + system;
	time->busy_cpus = all / (double)sysconf(_SC_CLK_TCK) / (watch_clock() - began);
	time->kernel_share = all > 0 ? system / all : 0;

	struct tally tally = {time};
	const bool counted = perf_read_file(sampler->recording, take_record, &tally);
	vec_deinit(&tally.announcements);
	if (!counted)
		return false;
	vec_for_each (file, &time->files)
		file->share *= (1 - time->kernel_share) / fmax(1, (double)time->samples);
	vec_sort(&time->files, compare_shares);
	return true;
}

void
cpu_time_deinit(struct cpu_time *time)
{
	vec_for_each (file, &time->files)
		free(file->path);
	vec_deinit(&time->files);
}
