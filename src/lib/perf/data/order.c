#include "lib/perf/data/order.h"

#include <sys/param.h>

#include "lib/perf/data/decode.h"
#include "lib/perf/data/stream.h"

enum { RUN_SIZE = 64 << 10 };

struct entry {
	uint64_t time;
	size_t offset;
};

/* Records that came one after another.  Unless it is in memory, it has no data and no entries. */
struct run {
	uint64_t next_time, number;
	uint8_t *data;
	size_t size;
	VEC(struct entry) entries; /* ascending */
	size_t next;
	uint64_t offset; /* where the data is to be found again */
	bool in_scratch;
};

void
order_init(struct order *order, const struct events *events, struct input *input)
{
	*order = (struct order){.events = events, .input = input, .scratch.fd = -1};
}

static size_t
run_footprint(const struct run *run)
{
	return run->data ? run->size + run->entries.capacity * sizeof(struct entry) : 0;
}

static void
run_unload(struct order *order, struct run *run)
{
	order->bytes_held -= run_footprint(run);
	free(run->data);
	run->data = NULL;
	vec_deinit(&run->entries);
}

static void
run_destroy(struct order *order, struct run *run)
{
	if (run)
		run_unload(order, run);
	free(run);
}

void
order_deinit(struct order *order)
{
	vec_for_each (run, &order->heap)
		run_destroy(order, *run);
	run_destroy(order, order->spent);
	vec_deinit(&order->heap);
	buffer_deinit(&order->open);
	scratch_deinit(&order->scratch);
}

static int
compare_entries(const void *left, const void *right)
{
	const struct entry *const a = left, *const b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

/* Lists the records of a run whose data has just come into memory. */
static bool
run_index(struct order *order, struct run *run)
{
	struct cursor cursor = cursor_over((struct bytes){run->data, run->size});
	struct raw_record record;
	bool sorted = true, sound = true;

	for (size_t offset = 0; sound && take_raw_record(&cursor, &record);
	     offset = cursor.offset) {
		if (!decode_wants(record.type))
			continue;

		const struct event *const event = event_of_record(order->events, &record);
		const uint64_t time = event ? time_of_record(event, &record) : 0;

		sound = event != NULL;
		sorted &= !run->entries.count || vec_last(&run->entries).time <= time;
		vec_push(&run->entries, (struct entry){time, offset});
	}
	if (!sorted)
		vec_sort(&run->entries, compare_entries);
	order->bytes_held += run_footprint(run);
	return sound;
}

static bool
run_evict(struct order *order, struct run *run)
{
	uint64_t input_size;

	if (run->offset == NOT_STORED || !input_is_seekable(order->input, &input_size)) {
		run->offset = order->scratch.size;
		if (!scratch_append(&order->scratch, (struct bytes){run->data, run->size}))
			return false;
		run->in_scratch = true;
	}
	run_unload(order, run);
	return true;
}

static bool
run_load(struct order *order, struct run *run)
{
	uint8_t *const data = xmalloc(run->size);

	if (!(run->in_scratch ? scratch_take(&order->scratch, run->offset, data, run->size)
			      : input_read_at(order->input, run->offset, data, run->size))) {
		free(data);
		return false;
	}
	run->data = data;
	if (!run_index(order, run))
		return false;
	if (!run->entries.count)
		return fail("the file changed while it was read; let its writer finish");
	return order->bytes_held <= ORDER_MERGING_LIMIT ||
	       fail("putting its records in order takes more than the limit of %d MiB; read it "
		    "with " PERF_SCRIPT_COMMAND,
		    ORDER_MERGING_LIMIT >> 20);
}

static bool
comes_before(const struct run *a, const struct run *b)
{
	return a->next_time != b->next_time ? a->next_time < b->next_time : a->number < b->number;
}

static void
heap_push(struct order *order, struct run *run)
{
	size_t at = order->heap.count;

	vec_push(&order->heap, run);
	for (; at && comes_before(run, order->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		order->heap.items[at] = order->heap.items[(at - 1) / 2];
	order->heap.items[at] = run;
}

static void
heap_replace_top(struct order *order, struct run *run)
{
	struct run **const runs = order->heap.items;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < order->heap.count; at = child) {
		child +=
			child + 1 < order->heap.count && comes_before(runs[child + 1], runs[child]);
		if (!comes_before(runs[child], run))
			break;
		runs[at] = runs[child];
	}
	runs[at] = run;
}

static bool
close_run(struct order *order)
{
	if (!order->open.size)
		return true;

	struct run *const run = xmalloc(sizeof(*run));
	*run = (struct run){
		.number = order->run_count++,
		.data = memcpy(xmalloc(order->open.size), order->open.data, order->open.size),
		.size = order->open.size,
		.offset = order->open_offset};
	order->open.size = 0;

	const bool indexed = run_index(order, run);
	if (!indexed || !run->entries.count) {
		run_destroy(order, run);
		return indexed;
	}
	run->next_time = run->entries.items[0].time;
	order->newest = MAX(order->newest, vec_last(&run->entries).time);
	heap_push(order, run);
	return order->bytes_held <= ORDER_WAITING_LIMIT || run_evict(order, run);
}

bool
order_add(struct order *order, const struct raw_record *record, uint64_t offset)
{
	if (!order->open.size)
		order->open_offset = offset;
	else if (offset == NOT_STORED || offset - order->open.size != order->open_offset)
		order->open_offset = NOT_STORED;
	buffer_put(&order->open, record->whole.data, record->whole.size);
	if (order->open.size < RUN_SIZE)
		return true;
	/* Within a round, only records with no time go on. */
	order->released = 0;
	return close_run(order);
}

bool
order_end_round(struct order *order)
{
	const bool closed = close_run(order);

	order->released = order->newest_of_last_round;
	order->newest_of_last_round = order->newest;
	return closed;
}

bool
order_end(struct order *order)
{
	order->released = UINT64_MAX;
	return close_run(order);
}

bool
order_has_next(const struct order *order)
{
	return order->heap.count && order->heap.items[0]->next_time <= order->released;
}

bool
order_take(struct order *order, struct raw_record *ret)
{
	struct run *run = order->heap.items[0];

	run_destroy(order, order->spent);
	order->spent = NULL;
	if (!run->data && !run_load(order, run))
		return false;

	struct cursor cursor = {{run->data, run->size}, run->entries.items[run->next++].offset};
	take_raw_record(&cursor, ret);
	if (run->next < run->entries.count) {
		run->next_time = run->entries.items[run->next].time;
	} else {
		order->spent = run;
		run = order->heap.items[--order->heap.count];
	}
	heap_replace_top(order, run);
	return true;
}
