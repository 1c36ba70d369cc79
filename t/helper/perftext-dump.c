/* Shows what the perf reader makes of text or perf.data, or copies it through the writer. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/perf/reader.h"
#include "lib/perf/script/writer.h"

static const char help[] = "usage: perftext-dump [--copy | --count] [FILE]\n\n"
			   "  --copy   write the samples and mappings again as perf text\n"
			   "  --count  print only how many samples and branches there are\n";

static void
print_field(const char *name, struct text text)
{
	if (text.length)
		printf(" %s=<%.*s>", name, (int)text.length, text.data);
}

static void
print_sample(const struct perf_sample *sample)
{
	printf("sample");
	if (sample->pid != NO_PID)
		printf(" pid=%" PRId32, sample->pid);
	if (sample->has_ip)
		printf(" %s=%" PRIx64, sample->ip_from_call_chain ? "frame" : "ip", sample->ip);
	print_field("event", sample->event);
	print_field("sym", sample->symbol);
	if (sample->has_symbol_offset)
		printf("+%" PRIx64, sample->symbol_offset);
	print_field("dso", sample->dso);
	for (size_t i = 0; i < sample->branch_count; i++)
		printf(" %" PRIx64 ">%" PRIx64 ":%c", sample->branches[i].from,
		       sample->branches[i].to, sample->branches[i].prediction);
	putchar('\n');
}

static void
print_file(const struct perf_mapping *mapping)
{
	const struct perf_inode *const inode = &mapping->inode;

	if (inode->number)
		printf(" inode=%" PRIx32 ":%" PRIx32 ":%" PRIu64 ":%" PRIu64, inode->major,
		       inode->minor, inode->number, inode->generation);
	for (size_t i = 0; i < mapping->build_id_size; i++)
		printf("%s%02x", i ? "" : " id=", mapping->build_id[i]);
	print_field("path", mapping->path);
	puts(mapping->deleted ? " deleted" : "");
}

static void
print_mapping(const struct perf_record *record)
{
	const struct perf_mapping *const mapping = &record->mapping;

	if (record->kind == PERF_BUILD_ID)
		printf("build-id");
	else
		printf("mapping pid=%" PRId32 " %" PRIx64 "+%" PRIx64 "@%" PRIx64, mapping->pid,
		       mapping->start, mapping->length, mapping->offset);
	print_file(mapping);
}

static void
print_record(const struct perf_record *record)
{
	const struct perf_task *const task = &record->task;

	if (record->kind == PERF_SAMPLE)
		print_sample(&record->sample);
	else if (record->kind == PERF_MAPPING || record->kind == PERF_BUILD_ID)
		print_mapping(record);
	else if (record->kind == PERF_FORK)
		printf("fork %" PRId32 "/%" PRId32 " from %" PRId32 "\n", task->pid, task->tid,
		       task->parent_pid);
	else
		printf("%s %" PRId32 "/%" PRId32 "\n",
		       record->kind == PERF_EXEC   ? "exec"
		       : record->kind == PERF_COMM ? "comm"
						   : "exit",
		       task->pid, task->tid);
}

static void
copy_record(struct perf_writer *writer, const struct perf_record *record)
{
	const struct perf_sample *const sample = &record->sample;

	if (record->kind == PERF_SAMPLE)
		must(perf_write_sample(writer, sample->pid, sample->ip, sample->branches,
				       sample->branch_count));
	else if (record->kind == PERF_MAPPING)
		must(perf_write_mapping(writer, &record->mapping));
	else if (record->kind == PERF_EXEC)
		must(perf_write_exec(writer, record->task.pid, "app"));
}

int
main(int argc, char **argv)
{
	enum { DUMP, COPY = OPTION_FIRST, COUNT };
	static const struct option options[] = {{"copy", no_argument, NULL, COPY},
						{"count", no_argument, NULL, COUNT},
						COMMON_OPTIONS};
	uint64_t samples = 0, branches = 0;
	int mode = DUMP;

	for (int option; (option = next_option(argc, argv, "", options, help)) != -1;)
		mode = option;

	struct input *const input = input_create(argv[optind]);
	must(input);
	struct perf_reader *const reader = perf_reader_create(input);
	struct perf_writer *const writer = perf_writer_create(STDOUT_FILENO);
	for (struct perf_record record;
	     must(perf_reader_next(reader, &record)), record.kind != PERF_END;) {
		samples += record.kind == PERF_SAMPLE;
		branches += record.kind == PERF_SAMPLE ? record.sample.branch_count : 0;
		if (mode == DUMP)
			print_record(&record);
		else if (mode == COPY)
			copy_record(writer, &record);
		if (perf_reader_may_wait(reader))
			must(perf_writer_flush(writer));
	}
	must(perf_writer_flush(writer));
	if (mode == COUNT)
		printf("%" PRIu64 " samples, %" PRIu64 " branches\n", samples, branches);

	const struct perf_losses losses = perf_reader_losses(reader);
	if (losses.damaged_lines)
		printf("damaged %" PRIu64 " from line %" PRIu64 "\n", losses.damaged_lines,
		       losses.first_damaged_line);
	if (mode != COPY && (losses.lost_records || losses.lost_samples))
		printf("lost %" PRIu64 " records, %" PRIu64 " samples\n", losses.lost_records,
		       losses.lost_samples);
	perf_writer_destroy(writer);
	perf_reader_destroy(reader);
	input_destroy(input);
	finish_stdout();
	return 0;
}
