/* The stream gives records as they were written, the order as they happened; then we decode. */
#include "lib/perf/data/source.h"

#include <unistd.h>

#include "lib/perf/data/decode.h"
#include "lib/perf/data/header.h"
#include "lib/perf/data/order.h"
#include "lib/perf/data/stream.h"

enum { BATCH_RECORDS = 512, BATCH_BRANCHES = 4096 };

struct data_source {
	struct perf_source source;
	struct input *input;
	struct scratch copy; /* of a file that came through a pipe or a decompressor */
	struct input *copy_input;
	bool started, ended;

	struct events events;
	struct stream stream;
	struct order order;
	struct perf_losses losses;
};

/* What perf.data can begin with, and for all but the first why it cannot be read. */
static const struct magic {
	const char *text, *refusal;
} magics[] = {
	{"PERFILE2"},
	{"2ELIFREP", "it was recorded on a big-endian machine"},
	{"PERFFILE", "it is in the first format of perf.data"},
};

static const struct magic *
magic_of(struct bytes start)
{
	for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
		if (text_starts_with((struct text){(const char *)start.data, start.size},
				     magics[i].text))
			return &magics[i];
	return NULL;
}

bool
perf_data_recognise(struct bytes start)
{
	return magic_of(start) != NULL;
}

static bool
name_input(const struct data_source *data)
{
	return fail_context("%s", input_name(data->input));
}

/* A file has its build-ids at its end, and they must be checked before a sample is believed. */
static bool
copy_input(struct data_source *data)
{
	struct bytes bytes;

	do {
		if (!input_peek_bytes(data->input, 1, &bytes))
			return false;
		if (!scratch_append(&data->copy, bytes))
			return name_input(data);
		input_consume(data->input, bytes.size);
	} while (bytes.size);
	lseek(data->copy.fd, 0, SEEK_SET);
	data->input = data->copy_input =
		input_create_from_fd(data->copy.fd, input_name(data->input));
	return input_peek_bytes(data->input, 1, &bytes);
}

static bool
start(struct data_source *data, struct perf_batch *batch)
{
	struct file_section records = {PIPE_HEADER_SIZE, UINT64_MAX - PIPE_HEADER_SIZE};
	struct bytes bytes;
	uint64_t size;

	data->started = true;
	if (!input_peek_bytes(data->input, PIPE_HEADER_SIZE, &bytes))
		return false;

	const char *const refusal = magic_of(bytes)->refusal;
	if (refusal)
		return fail_as(FAILURE_UNSUPPORTED, "%s: %s; read it with " PERF_SCRIPT_COMMAND,
			       input_name(data->input), refusal);

	struct cursor cursor = cursor_over(bytes);
	cursor_bytes(&cursor, PERF_DATA_MAGIC_SIZE);
	if (cursor_u64(&cursor) != PIPE_HEADER_SIZE) {
		if (!input_is_seekable(data->input, &size) && !copy_input(data))
			return false;
		if (!header_read_file(data->input, &data->events, batch, &records))
			return name_input(data);
	}
	stream_init(&data->stream, data->input, records.offset, records.offset + records.size);
	order_init(&data->order, &data->events, data->input);
	return true;
}

static bool
take_record(struct data_source *data, const struct raw_record *record, uint64_t offset,
	    struct perf_batch *batch)
{
	data->ended = !record->whole.size;
	if (data->ended)
		return order_end(&data->order);
	if (record->type < RECORD_FIRST_OF_PERF) {
		decode_losses(record, &data->losses);
		return order_add(&data->order, record, offset);
	}
	if (record->type == RECORD_FINISHED_ROUND)
		return order_end_round(&data->order);
	if (record->type == RECORD_AUXTRACE_INFO || record->type == RECORD_AUXTRACE)
		return fail_as(FAILURE_UNSUPPORTED,
			       "this is a hardware trace; turn it into samples with `perf inject "
			       "--itrace=i10000il32 --strip -i FILE -o SAMPLES`");
	return header_take_record(record, &data->events, batch);
}

static bool
fill(struct perf_source *source, struct perf_batch *batch, bool *ret_last)
{
	struct data_source *const data = (struct data_source *)source;
	struct raw_record record;
	uint64_t offset;

	if (!data->started && !start(data, batch))
		return false;
	while (batch->records.count < BATCH_RECORDS && batch->branches.count < BATCH_BRANCHES) {
		if (order_has_next(&data->order)) {
			if (!order_take(&data->order, &record) ||
			    !decode_record(&record, &data->events, batch))
				return name_input(data);
			continue;
		}
		if (data->ended || batch->records.count)
			break;
		if (!stream_next(&data->stream, &record, &offset))
			return false;
		if (!take_record(data, &record, offset, batch))
			return name_input(data);
	}
	batch->losses = data->losses;
	*ret_last = data->ended && !order_has_next(&data->order);
	return true;
}

static void
destroy(struct perf_source *source)
{
	struct data_source *const data = (struct data_source *)source;

	order_deinit(&data->order);
	stream_deinit(&data->stream);
	events_deinit(&data->events);
	input_destroy(data->copy_input);
	scratch_deinit(&data->copy);
	free(data);
}

struct perf_source *
perf_data_source_create(struct input *input)
{
	struct data_source *const data = xmalloc(sizeof(*data));

	*data = (struct data_source){{fill, destroy}, input, .copy.fd = -1};
	order_init(&data->order, &data->events, input);
	return &data->source;
}
