/* Perf text: both entry parsers agree on any bytes, and what the writer makes of it reads back. */
#include "fuzz.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/perf/reader.h"
#include "lib/perf/script/writer.h"

/* Leaves out what the writer does not keep. */
static void
describe_sample(struct buffer *out, const struct perf_sample *sample)
{
	buffer_put_uint(out, sample->pid < 0 ? UINT32_MAX : (uint32_t)sample->pid, 4);
	buffer_put_uint(out, sample->ip, 8);
	buffer_put_uint(out, sample->branch_count, 4);
	for (size_t i = 0; i < sample->branch_count; i++)
		buffer_put(out, &sample->branches[i], offsetof(struct branch, prediction) + 1);
}

/* Describes the samples in `out`, and copies them to `writer` if there is one. */
static uint64_t
read_all(int fd, bool portable, struct buffer *out, struct perf_writer *writer)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	struct perf_record record;

	setenv("OCOLOS_PORTABLE", portable ? "1" : "", 1);
	require(lseek(fd, 0, SEEK_SET) == 0);
	struct input *const input = input_create_from_fd(fd, "fuzz");
	struct perf_reader *const reader = perf_reader_create(input);
	while (perf_reader_next(reader, &record) && record.kind != PERF_END) {
		const struct perf_sample *const sample = &record.sample;

		if (record.kind == PERF_MAPPING)
			buffer_put(&text, record.mapping.path.data, record.mapping.path.length);
		if (record.kind != PERF_SAMPLE)
			continue;
		buffer_put(&text, sample->event.data, sample->event.length);
		buffer_put(&text, sample->symbol.data, sample->symbol.length);
		buffer_put(&text, sample->dso.data, sample->dso.length);
		describe_sample(out, sample);
		require(!writer || perf_write_sample(writer, sample->pid, sample->ip,
						     sample->branches, sample->branch_count));
	}

	const uint64_t damaged = perf_reader_losses(reader).damaged_lines;
	perf_reader_destroy(reader);
	input_destroy(input);
	return damaged;
}

static bool
are_equal(const struct buffer *a, const struct buffer *b)
{
	return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(buffer_deinit) struct buffer vector = {0}, portable = {0}, again = {0};
	AUTO(close_fd) int original = fuzz_file(data, size), copy = fuzz_file("", 0);

	setenv("OCOLOS_PORTABLE", size % 2 ? "1" : "", 1);
	struct perf_writer *const writer = perf_writer_create(copy);
	require(read_all(original, false, &vector, writer) ==
		read_all(original, true, &portable, NULL));
	require(are_equal(&vector, &portable));
	require(perf_writer_flush(writer));
	require(read_all(copy, false, &again, NULL) == 0 && are_equal(&vector, &again));
	perf_writer_destroy(writer);
	return 0;
}
