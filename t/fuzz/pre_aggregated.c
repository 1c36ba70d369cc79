/* Pre-aggregated input for a program and its BOLTed file: what is accepted gives valid fdata. */
#include "fdatamerge/pre_aggregated.h"
#include "fuzz.h"

static struct variants programs[2];

int LLVMFuzzerInitialize(int *argc, char ***argv);

/* The seed script leaves the two files beside the target. */
int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	AUTO_FREE char *original = xasprintf("%s.files/app", **argv);
	AUTO_FREE char *bolted = xasprintf("%s.bolt", original);

	(void)argc;
	require(variants_init(&programs[0], original, &(struct variants_options){0}));
	require(variants_init(&programs[1], bolted, &(struct variants_options){0}));
	return 0;
}

static bool
reads_back(const char *text, size_t size)
{
	AUTO(close_fd) int fd = fuzz_file(text, size);
	struct input *const input = input_create_from_fd(fd, "written");
	struct fdata *const fdata = fdata_create();
	const bool read = fdata_read(fdata, input, 1);

	fdata_destroy(fdata);
	input_destroy(input);
	return read;
}

static void
convert(struct variants *variants, const uint8_t *data, size_t size)
{
	AUTO(close_fd) int fd = fuzz_file(data, size);
	AUTO(table_deinit) struct table edges = {0};
	AUTO_FREE char *text = NULL;
	struct input *const input = input_create_from_fd(fd, "fuzz");
	struct fdata *const fdata = fdata_create();
	FILE *const stream = open_memstream(&text, &size);
	const bool converted = pre_aggregated_read(input, variants, false, &edges, fdata) &&
			       edges_to_fdata(&edges, variants, 1, fdata) &&
			       fdata_write(fdata, &variants->program, stream);

	fclose(stream);
	require(!converted || !size || reads_back(text, size));
	fdata_destroy(fdata);
	input_destroy(input);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		convert(&programs[i], data, size);
	return 0;
}
