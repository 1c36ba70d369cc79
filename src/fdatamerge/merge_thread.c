#include "fdatamerge/merge_thread.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Each thread has a table of sums, which costs memory and must be added to the first. */
enum { MOST_THREADS = 8, FEWEST_FILES_A_THREAD = 2 };

struct queue {
	struct source *sources;
	size_t count;
	size_t next; /* atomic */
};

struct merge_thread {
	struct queue *queue;
	struct fdata *sum;
	pthread_t thread;
	bool failed;
};

static bool
is_regular_file(const char *path)
{
	struct stat status;

	return path && strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

static bool
add_if_fdata(struct fdata *sum, struct source *source)
{
	if (!is_regular_file(source->path))
		return true;

	struct input *const input = input_create(source->path);
	enum input_format format;
	bool sound = input && input_format_of(input, &format);

	source->is_merged = sound && format == INPUT_FDATA;
	if (source->is_merged)
		sound = fdata_read(sum, input, source->weight);
	input_destroy(input);
	return sound;
}

static void *
run(void *argument)
{
	struct merge_thread *const self = argument;
	struct queue *const queue = self->queue;
	size_t index;

	while (!self->failed &&
	       (index = __atomic_fetch_add(&queue->next, 1, __ATOMIC_RELAXED)) < queue->count)
		self->failed = !add_if_fdata(self->sum, &queue->sources[index]);
	if (self->failed)
		__atomic_store_n(&queue->next, queue->count, __ATOMIC_RELAXED);
	return NULL;
}

static size_t
threads_worth_having(size_t file_count)
{
	cpu_set_t cpus;
	const size_t cpu_count =
		sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;

	return MIN(MIN(cpu_count, MOST_THREADS), file_count / FEWEST_FILES_A_THREAD);
}

struct fdata *
merge_in_threads(struct source *sources, size_t count)
{
	const size_t wanted = threads_worth_having(count);
	struct queue queue = {sources, count};
	struct merge_thread threads[MOST_THREADS] = {{&queue, fdata_create()}};
	size_t started = 1;

	if (wanted < 2)
		return threads[0].sum;
	for (; started < wanted; started++) {
		struct merge_thread *const thread = &threads[started];

		*thread = (struct merge_thread){&queue, fdata_create()};
		if (pthread_create(&thread->thread, NULL, run, thread) != 0) {
			fdata_destroy(thread->sum);
			break;
		}
	}
	run(&threads[0]);

	bool sound = !threads[0].failed;
	for (size_t i = 1; i < started; i++) {
		pthread_join(threads[i].thread, NULL);
		sound = sound && !threads[i].failed && fdata_absorb(threads[0].sum, threads[i].sum);
		fdata_destroy(threads[i].sum);
	}
	if (sound)
		return threads[0].sum;
	for (size_t i = 0; i < count; i++)
		sources[i].is_merged = false;
	fdata_destroy(threads[0].sum);
	return fdata_create();
}
