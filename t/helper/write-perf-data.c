/*
 * Writes sample text out as perf.data, in the way of `perf record -j any,u` on several CPUs.  It
 * takes its layouts from the system's perf_event.h and none from our reader, and stock perf reads
 * what it writes.
 */
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <zstd.h>

#include "cli/cli.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/output.h"
#include "lib/perf/reader.h"

static const char help[] =
	"usage: write-perf-data [-afp] [-c CPUS] [-l LOST] [-r RECORDS] [-z 1|2] -o OUT [TEXT]\n"
	"\n"
	"  -a  announce a hardware trace\n"
	"  -c  deal the samples out to so many CPUs (4); other records go to the last\n"
	"  -f  use two events, every field before the branches, and entries that never ran\n"
	"  -l  say that so many records were lost\n"
	"  -p  write in pipe mode\n"
	"  -r  end a round after so many records (1000); with 0, write one and do not mark it\n"
	"  -z  compress, in records of the first or the second form\n";

enum { MOST_CPUS = 256, FIRST_ID = 100, PACKED_SIZE = 5000, SECTION_SIZE = 16 };
enum { ATTR = 64, FINISHED_ROUND = 68, AUXTRACE_INFO = 70, COMPRESSED = 81, COMPRESSED2 = 83 };

struct writer {
	bool trace, full, pipe;
	uint64_t cpu_count, lost, round_length, compression;

	FILE *stream;
	ZSTD_CCtx *zstd;
	struct buffer cpus[MOST_CPUS];
	uint64_t time, data_size;
};

static void
put64(struct buffer *out, uint64_t value)
{
	buffer_put_uint(out, value, sizeof(value));
}

static void
put_pair(struct buffer *out, int64_t first, int64_t second)
{
	put64(out, (uint32_t)first | (uint64_t)second << 32);
}

static size_t
begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	buffer_put(out, &(struct perf_event_header){type, misc}, sizeof(struct perf_event_header));
	return out->size - sizeof(struct perf_event_header);
}

static void
end(struct buffer *out, size_t start)
{
	const uint16_t size = (uint16_t)(out->size - start);

	if (out->size - start > UINT16_MAX)
		die("a sample is too deep for a record");
	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static void
emit(struct writer *writer, struct buffer *bytes)
{
	if (bytes->size)
		fwrite(bytes->data, 1, bytes->size, writer->stream);
	writer->data_size += bytes->size;
	bytes->size = 0;
}

/* One of perf's own records, with a body of zeros. */
static void
emit_marker(struct writer *writer, uint32_t type, size_t size)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	begin(&out, type, 0);
	buffer_extend(&out, size);
	end(&out, 0);
	emit(writer, &out);
}

static void
emit_compressed(struct writer *writer, struct buffer *bytes)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	ZSTD_inBuffer in = {bytes->data, bytes->size};
	const bool second_form = writer->compression == 2;
	char packed[PACKED_SIZE];

	for (size_t left = bytes->size; left;) {
		ZSTD_outBuffer piece = {packed, sizeof(packed)};

		left = ZSTD_compressStream2(writer->zstd, &piece, &in, ZSTD_e_flush);
		if (ZSTD_isError(left))
			die("%s", ZSTD_getErrorName(left));
		begin(&out, second_form ? COMPRESSED2 : COMPRESSED, 0);
		if (second_form)
			put64(&out, piece.pos);
		buffer_put(&out, packed, piece.pos);
		buffer_align(&out, second_form ? sizeof(uint64_t) : 1);
		end(&out, 0);
		emit(writer, &out);
	}
	bytes->size = 0;
}

static void
end_round(struct writer *writer)
{
	for (size_t cpu = 0; cpu < writer->cpu_count; cpu++)
		(writer->compression ? emit_compressed : emit)(writer, &writer->cpus[cpu]);
	if (writer->round_length)
		emit_marker(writer, FINISHED_ROUND, 0);
}

/* In the full form the second event has an address, which moves all that follows it. */
static struct perf_event_attr
attr_of(const struct writer *writer, size_t event)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK,
		.sample_id_all = 1,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER};

	if (writer->full) {
		attr.config = event;
		attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_STREAM_ID |
				    PERF_SAMPLE_CPU | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
				    PERF_SAMPLE_RAW | (event ? PERF_SAMPLE_ADDR : 0);
		attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
		attr.branch_sample_type |= PERF_SAMPLE_BRANCH_HW_INDEX;
	}
	return attr;
}

static void
put_sample(const struct writer *writer, const struct perf_sample *sample, struct buffer *out)
{
	const size_t start = begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	const uint64_t event = writer->time % 2, id = FIRST_ID + event;

	if (writer->full)
		put64(out, id);
	put64(out, sample->ip);
	put_pair(out, sample->pid, sample->pid);
	put64(out, writer->time);
	/* The address, the stream and the CPU. */
	buffer_extend(out, writer->full ? (2 + event) * sizeof(uint64_t) : 0);
	put64(out, 1);
	if (writer->full) {
		/* A counter with its time and id; a call chain; 4 raw bytes. */
		const uint64_t fields[] = {writer->time,      1,          id, 2,
					   PERF_CONTEXT_USER, sample->ip, 4};

		buffer_put(out, fields, sizeof(fields));
	}
	put64(out, sample->branch_count + writer->full);
	buffer_extend(out, writer->full ? sizeof(uint64_t) : 0);
	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct branch *const branch = &sample->branches[i];
		const struct perf_branch_entry entry = {branch->from, branch->to,
							.mispred = branch->prediction == 'M',
							.predicted = branch->prediction == 'P'};

		buffer_put(out, &entry, sizeof(entry));
	}
	buffer_extend(out, writer->full ? sizeof(struct perf_branch_entry) : 0);
	end(out, start);
}

static void
end_with_sample_id(const struct writer *writer, struct buffer *out, size_t start, int32_t pid)
{
	buffer_align(out, sizeof(uint64_t));
	put_pair(out, pid, pid);
	put64(out, writer->time);
	if (writer->full)
		buffer_put(out, (uint64_t[]){0, 0, FIRST_ID}, 3 * sizeof(uint64_t));
	end(out, start);
}

static void
put_mapping(const struct writer *writer, const struct perf_mapping *mapping, struct buffer *out)
{
	const size_t start =
		begin(out, PERF_RECORD_MMAP2,
		      PERF_RECORD_MISC_USER |
			      (mapping->build_id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));

	put_pair(out, mapping->pid, mapping->pid);
	put64(out, mapping->start);
	put64(out, mapping->length);
	put64(out, mapping->offset);
	if (mapping->build_id_size) {
		buffer_put_uint(out, mapping->build_id_size, sizeof(uint32_t));
		buffer_put(out, mapping->build_id, sizeof(mapping->build_id));
	} else {
		put_pair(out, mapping->inode.major, mapping->inode.minor);
		put64(out, mapping->inode.number);
		put64(out, mapping->inode.generation);
	}
	put_pair(out, PROT_READ | PROT_EXEC, MAP_PRIVATE);
	buffer_put(out, mapping->path.data, mapping->path.length);
	buffer_put_string(out, mapping->deleted ? " (deleted)" : "");
	end_with_sample_id(writer, out, start, mapping->pid);
}

static void
put_task(const struct writer *writer, const struct perf_record *record, struct buffer *out)
{
	const struct perf_task *const task = &record->task;
	size_t start;

	if (record->kind == PERF_FORK || record->kind == PERF_EXIT) {
		start = begin(out, record->kind == PERF_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
			      0);
		put_pair(out, task->pid, task->parent_pid);
		put_pair(out, task->tid, task->parent_pid);
		put64(out, writer->time);
	} else {
		start = begin(out, PERF_RECORD_COMM,
			      record->kind == PERF_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
		put_pair(out, task->pid, task->tid);
		buffer_put_string(out, "traced");
	}
	end_with_sample_id(writer, out, start, task->pid);
}

static void
write_records(struct writer *writer, struct perf_reader *reader)
{
	struct buffer *const last_cpu = &writer->cpus[writer->cpu_count - 1];
	struct perf_record record;

	if (writer->trace)
		emit_marker(writer, AUXTRACE_INFO, sizeof(uint64_t));
	for (;;) {
		must(perf_reader_next(reader, &record));
		writer->time++;
		if (record.kind == PERF_END)
			break;
		if (record.kind == PERF_SAMPLE)
			put_sample(writer, &record.sample,
				   &writer->cpus[writer->time % writer->cpu_count]);
		else if (record.kind == PERF_MAPPING)
			put_mapping(writer, &record.mapping, last_cpu);
		else if (record.kind != PERF_BUILD_ID)
			put_task(writer, &record, last_cpu);
		if (writer->round_length && writer->time % writer->round_length == 0)
			end_round(writer);
	}
	if (writer->lost) {
		const size_t start = begin(last_cpu, PERF_RECORD_LOST, 0);

		put64(last_cpu, FIRST_ID);
		put64(last_cpu, writer->lost);
		end_with_sample_id(writer, last_cpu, start, 0);
	}
	end_round(writer);
}

static void
put_pipe_header(const struct writer *writer, struct buffer *out)
{
	put64(out, out->size + sizeof(uint64_t));
	for (size_t event = 0; event <= writer->full; event++) {
		const struct perf_event_attr attr = attr_of(writer, event);
		const size_t start = begin(out, ATTR, 0);

		buffer_put(out, &attr, sizeof(attr));
		put64(out, FIRST_ID + event);
		end(out, start);
	}
}

/* The header, the ids, and each attribute with the section of its ids; no features. */
static void
put_file_header(const struct writer *writer, struct buffer *out)
{
	const size_t count = 1U + writer->full, ids = 104, attrs = ids + count * sizeof(uint64_t);
	const size_t attr_size = sizeof(struct perf_event_attr) + SECTION_SIZE;
	const uint64_t fields[12] = {ids,
				     attr_size,
				     attrs,
				     count * attr_size,
				     attrs + count * attr_size,
				     writer->data_size};

	buffer_put(out, fields, sizeof(fields));
	for (size_t event = 0; event < count; event++)
		put64(out, FIRST_ID + event);
	for (size_t event = 0; event < count; event++) {
		const struct perf_event_attr attr = attr_of(writer, event);

		buffer_put(out, &attr, sizeof(attr));
		put64(out, ids + event * sizeof(uint64_t));
		put64(out, sizeof(uint64_t));
	}
}

static void
write_header(const struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer out = {0};

	buffer_put(&out, "PERFILE2", strlen("PERFILE2"));
	(writer->pipe ? put_pipe_header : put_file_header)(writer, &out);
	fwrite(out.data, 1, out.size, writer->stream);
}

int
main(int argc, char **argv)
{
	static const struct option options[] = {COMMON_OPTIONS};
	static struct writer writer = {.cpu_count = 4, .round_length = 1000};
	AUTO(output_deinit) struct output output = {0};
	const char *path = NULL;

	for (int option;
	     (option = next_option(argc, argv, "ac:fl:o:pr:z:", options, help)) != -1;) {
		writer.trace |= option == 'a';
		writer.full |= option == 'f';
		writer.pipe |= option == 'p';
		if (option == 'c')
			writer.cpu_count = integer_argument("-c", optarg, 1, MOST_CPUS);
		else if (option == 'l')
			writer.lost = integer_argument("-l", optarg, 0, UINT64_MAX);
		else if (option == 'o')
			path = optarg;
		else if (option == 'r')
			writer.round_length = integer_argument("-r", optarg, 0, UINT64_MAX);
		else if (option == 'z')
			writer.compression = integer_argument("-z", optarg, 1, 2);
	}

	struct input *const input = input_create(argv[optind]);
	must(input && output_open(&output, path, 0666));

	struct perf_reader *const reader = perf_reader_create(input);
	writer.stream = output.stream;
	writer.zstd = ZSTD_createCCtx();
	write_header(&writer);
	write_records(&writer, reader);
	if (!writer.pipe) {
		must(fseek(writer.stream, 0, SEEK_SET) == 0 || fail_errno("cannot seek"));
		write_header(&writer);
	}
	must(output_commit(&output));
	perf_reader_destroy(reader);
	input_destroy(input);
	return EXIT_SUCCESS;
}
