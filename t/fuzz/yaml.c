/* YAML profiles: whatever is read and written reads back as the same text. */
#include "fuzz.h"
#include "lib/base/file.h"
#include "lib/fdata/yaml/profile.h"

/* The bytes as they are written again, or NULL. */
static char *
rewrite(const void *data, size_t size)
{
	AUTO(close_fd) int fd = fuzz_file(data, size);
	struct input *const input = input_create_from_fd(fd, "fuzz");
	struct block_profile *const profile = block_profile_create();
	char *text = NULL;

	if (block_profile_read(profile, input, 1)) {
		FILE *const stream = open_memstream(&text, &size);

		block_profile_write(profile, stream);
		fclose(stream);
	}
	block_profile_destroy(profile);
	input_destroy(input);
	return text;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!block_profile_recognise((struct text){(const char *)data, size}))
		return -1;

	AUTO_FREE char *text = rewrite(data, size);
	if (text) {
		AUTO_FREE char *again = rewrite(text, strlen(text));

		require(again && strcmp(text, again) == 0);
	}
	return 0;
}
