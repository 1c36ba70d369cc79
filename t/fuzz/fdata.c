/* fdata: whatever is read and written reads back as the same text, and overlaps itself wholly. */
#include <math.h>

#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/fdata/aggregate.h"
#include "lib/fdata/diff.h"

/* Reads the bytes into `fdata` and returns them as it writes them, or NULL. */
static char *
rewrite(struct fdata *fdata, const void *data, size_t size)
{
	AUTO(close_fd) int fd = fuzz_file(data, size);
	struct input *const input = input_create_from_fd(fd, "fuzz");
	char *text;
	FILE *const stream = open_memstream(&text, &size);
	const bool written = fdata_read(fdata, input, 1) && fdata_write(fdata, NULL, stream);

	fclose(stream);
	input_destroy(input);
	if (written)
		return text;
	free(text);
	return NULL;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fdata *const first = fdata_create(), *const second = fdata_create();
	AUTO_FREE char *text = rewrite(first, data, size);
	struct aggregate aggregate;

	fdata_recognise((const char *)data, size);
	aggregate_recognise((struct text){(const char *)data, size});
	aggregate_parse((struct text){(const char *)data, size}, &aggregate);
	if (text) {
		AUTO_FREE char *again = rewrite(second, text, strlen(text));
		AUTO(fdata_diff_deinit) struct fdata_diff diff = {0};

		require(again && strcmp(text, again) == 0 && fdata_recognise(text, strlen(text)));
		if (fdata_total(first))
			require(fdata_diff_init(&diff, first, second, NULL) &&
				fabs(diff.overlap - 1) < 1e-9 && diff.changes.count == 0 &&
				diff.expected_overlap >= 0 && diff.expected_overlap <= 1);
	}
	fdata_destroy(first);
	fdata_destroy(second);
	return 0;
}
