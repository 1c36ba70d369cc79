#include "fdatamerge/merge_thread.h"

#include <pthread.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"

struct lane {
	const struct source *sources;
	size_t count;
	pthread_t thread;
};

static bool
is_regular_file(const char *path)
{
	struct stat status;

	return path && strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
	       S_ISREG(status.st_mode);
}

static bool
add_if_fdata(struct fdata *sum, const struct source *source)
{
	struct input *const input = input_create(source->path);
	struct text start;
	const bool added = input && input_peek(input, &start.data, &start.length) &&
			   fdata_recognise(start.data, start.length) &&
			   fdata_read(sum, input, source->weight);

	input_destroy(input);
	return added;
}

static void *
run(void *argument)
{
	const struct lane *const lane = argument;
	struct fdata *const sum = fdata_create();

	for (size_t i = 0; i < lane->count; i++) {
		if (!add_if_fdata(sum, &lane->sources[i])) {
			fdata_destroy(sum);
			return NULL;
		}
	}
	return sum;
}

struct lane *
lane_start(const struct source *sources, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!is_regular_file(sources[i].path))
			return NULL;

	struct lane *const lane = xmalloc(sizeof(*lane));
	*lane = (struct lane){sources, count};
	if (count && pthread_create(&lane->thread, NULL, run, lane) == 0)
		return lane;
	free(lane);
	return NULL;
}

struct fdata *
lane_finish(struct lane *lane)
{
	void *sum = NULL;

	if (lane)
		pthread_join(lane->thread, &sum);
	free(lane);
	return sum;
}
