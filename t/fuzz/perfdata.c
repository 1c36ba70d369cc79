/* perf.data: any bytes give records or a failure, and a file and a gzipped copy give the same. */
#include <zlib.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/perf/data/source.h"
#include "lib/perf/reader.h"

static uLong
add_text(uLong sum, struct text text)
{
	return text.length ? crc32(sum, (const Bytef *)text.data, (uInt)text.length) : sum;
}

/* A checksum of the records, or 0 after a failure. */
static uLong
read_all(int fd)
{
	require(lseek(fd, 0, SEEK_SET) == 0);

	struct input *const input = input_create_from_fd(fd, "fuzz");
	struct perf_reader *const reader = perf_reader_create(input);
	struct perf_record record;
	uLong sum = 1;
	bool sound;

	while ((sound = perf_reader_next(reader, &record)) && record.kind != PERF_END) {
		sum = 31 * sum + record.kind;
		if (record.kind == PERF_MAPPING || record.kind == PERF_BUILD_ID) {
			require(record.mapping.build_id_size <= sizeof(record.mapping.build_id));
			sum = add_text(sum, record.mapping.path);
		} else if (record.kind == PERF_SAMPLE) {
			sum = add_text(sum, record.sample.event) + record.sample.ip;
			for (size_t i = 0; i < record.sample.branch_count; i++)
				sum = 31 * sum + record.sample.branches[i].from;
		}
	}
	perf_reader_destroy(reader);
	input_destroy(input);
	return sound ? sum : 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!perf_data_recognise((struct bytes){data, size}))
		return -1;

	AUTO(close_fd) int plain = fuzz_file(data, size), packed = fuzz_file("", 0);
	gzFile gzip = gzdopen(dup(packed), "wb0");

	require(gzwrite(gzip, data, (unsigned)size) == (int)size && gzclose(gzip) == Z_OK);
	require(read_all(plain) == read_all(packed));
	return 0;
}
