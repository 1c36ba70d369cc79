#include "lib/base/readahead.h"

#include <pthread.h>
#include <sched.h>

#include "lib/base/alloc.h"

enum { BATCHES_BEFORE_THREAD = 4, STACK_SIZE = 512 << 10 };

struct readahead {
	struct input *input;
	readahead_fill *fill;
	void *context;
	bool threaded;
	pthread_t thread;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	uint64_t filled, taken;
	bool ended;    /* the newest batch is the last, or has failed */
	char *failure; /* why it failed */
	bool stopping;
};

struct readahead *
readahead_create(struct input *input, readahead_fill *fill, void *context)
{
	struct readahead *const readahead = xmalloc(sizeof(*readahead));

	*readahead = (struct readahead){.input = input,
					.fill = fill,
					.context = context,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.changed = PTHREAD_COND_INITIALIZER};
	return readahead;
}

void
readahead_destroy(struct readahead *readahead)
{
	if (readahead->threaded) {
		pthread_mutex_lock(&readahead->lock);
		readahead->stopping = true;
		if (!readahead->ended)
			input_interrupt(readahead->input);
		pthread_cond_signal(&readahead->changed);
		pthread_mutex_unlock(&readahead->lock);
		pthread_join(readahead->thread, NULL);
	}
	free(readahead->failure);
	free(readahead);
}

/* Called with the lock held, which it drops meanwhile. */
static void
fill_next(struct readahead *readahead, size_t index)
{
	bool last = false;

	pthread_mutex_unlock(&readahead->lock);
	const bool filled = readahead->fill(readahead->context, index, &last);
	pthread_mutex_lock(&readahead->lock);
	if (!filled)
		readahead->failure = xstrdup(failure());
	readahead->ended = last || !filled;
	readahead->filled++;
}

static void *
run(void *argument)
{
	struct readahead *const readahead = argument;

	pthread_mutex_lock(&readahead->lock);
	while (!readahead->ended && !readahead->stopping) {
		/* One batch is the caller's. */
		if (readahead->filled - readahead->taken == READAHEAD_BATCHES - 1) {
			pthread_cond_wait(&readahead->changed, &readahead->lock);
			continue;
		}
		fill_next(readahead, readahead->filled % READAHEAD_BATCHES);
		pthread_cond_signal(&readahead->changed);
	}
	pthread_mutex_unlock(&readahead->lock);
	return NULL;
}

static void
try_to_start_thread(struct readahead *readahead)
{
	pthread_attr_t attributes;
	cpu_set_t cpus;

	if ((sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) < 2) ||
	    pthread_attr_init(&attributes) != 0)
		return;
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	readahead->threaded = pthread_create(&readahead->thread, &attributes, run, readahead) == 0;
	pthread_attr_destroy(&attributes);
}

bool
readahead_next(struct readahead *readahead, size_t *ret_index, bool *ret_last)
{
	pthread_mutex_lock(&readahead->lock);
	if (readahead->taken == BATCHES_BEFORE_THREAD)
		try_to_start_thread(readahead);
	*ret_index = readahead->threaded ? readahead->taken % READAHEAD_BATCHES : 0;
	if (!readahead->threaded)
		fill_next(readahead, *ret_index);
	while (readahead->filled == readahead->taken)
		pthread_cond_wait(&readahead->changed, &readahead->lock);
	readahead->taken++;
	/* Waking the thread is dear, so let it sleep until it has several batches to fill. */
	if (readahead->filled - readahead->taken <= READAHEAD_BATCHES / 2)
		pthread_cond_signal(&readahead->changed);
	*ret_last = readahead->ended && readahead->taken == readahead->filled;
	pthread_mutex_unlock(&readahead->lock);
	return !*ret_last || !readahead->failure || fail("%s", readahead->failure);
}
