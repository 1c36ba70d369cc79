/*
 * Cuts perf text at every byte, once by a message and once by the end of the input, and checks that
 * no sample is half used and that no whole one is lost.  Each argument is the text of a sample.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/output.h"
#include "lib/base/table.h"
#include "lib/perf/reader.h"

static const char *const messages[] = {
	"Warning:\nProcessed 9000 events and lost 3 chunks!\n\nCheck IO/CPU overload!\n\n",
	"Warning:\n17 out of order events recorded.\n",
	"No kallsyms or vmlinux with build-id 0011aabb was found\n",
};

/* What was read: a hash of all that decides a profile. */
struct reading {
	uint64_t hash, damaged;
};

static uint64_t
mix(uint64_t hash, uint64_t value)
{
	return XXH3_64bits_withSeed(&value, sizeof(value), hash);
}

static struct reading
read_text(const char *text)
{
	AUTO(close_fd) int fd = memfd_create("text", MFD_CLOEXEC);
	struct reading reading = {0};
	struct perf_record record;

	if (fd < 0 || !write_all(fd, text, strlen(text)) || lseek(fd, 0, SEEK_SET) != 0)
		die("cannot make a file in memory");
	struct input *const input = input_create_from_fd(fd, text);
	struct perf_reader *const reader = perf_reader_create(input);
	while (must(perf_reader_next(reader, &record)), record.kind != PERF_END) {
		const struct perf_sample *const sample = &record.sample;

		if (record.kind == PERF_MAPPING)
			reading.hash = mix(reading.hash, XXH3_64bits(record.mapping.path.data,
								     record.mapping.path.length));
		/* A pid alone adds nothing to a profile. */
		if (record.kind != PERF_SAMPLE || (!sample->has_ip && !sample->branch_count))
			continue;
		reading.hash = mix(mix(reading.hash, (uint64_t)sample->pid), sample->ip);
		for (size_t i = 0; i < sample->branch_count; i++)
			reading.hash = mix(mix(reading.hash, sample->branches[i].from),
					   sample->branches[i].to);
	}
	reading.damaged = perf_reader_losses(reader).damaged_lines;
	perf_reader_destroy(reader);
	input_destroy(input);
	return reading;
}

/* Whether the text reads as `whole` does, or else as `without` does and with the loss counted. */
static bool
check(const char *text, const char *whole, const char *without, bool must_count)
{
	const struct reading got = read_text(text);

	if (got.hash == read_text(whole).hash || (got.hash == read_text(without).hash &&
						  (got.damaged || !must_count) && got.damaged <= 2))
		return true;
	printf("misread, with %d damaged:\n%s\n--\n", (int)got.damaged, text);
	return false;
}

static bool
check_cuts(const char *before, const char *cut, const char *after)
{
	AUTO_FREE char *whole = xasprintf("%s%s%s", before, cut, after);
	AUTO_FREE char *without = xasprintf("%s%s", before, after);
	AUTO_FREE char *last = xasprintf("%s%s", before, cut);
	bool passed =
		read_text(whole).damaged == 0 && read_text(whole).hash != read_text(without).hash;

	for (int at = 0; cut[at]; at++) {
		AUTO_FREE char *ended = xasprintf("%s%.*s", before, at, cut);

		/* With nothing before it, a stack that ends between two entries looks whole. */
		if (*before)
			passed &= check(ended, last, before, false);
		for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
			AUTO_FREE char *text = xasprintf("%s%.*s%s%s%s", before, at, cut,
							 messages[i], cut + at, after);
			passed &= check(text, whole, without, true);
		}
	}
	return passed;
}

int
main(int argc, char **argv)
{
	if (argc != 4)
		die("usage: perftext-cuts BEFORE CUT AFTER");
	return check_cuts(argv[1], argv[2], argv[3]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
