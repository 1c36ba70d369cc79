/* The descriptors of the embedded original and of a generation's note. */
#include "fuzz.h"
#include "lib/bolt/embed.h"
#include "lib/bolt/generation_note.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t carrier[1 << 16];
	AUTO(image_deinit) struct image image = {0};
	AUTO(generation_note_deinit) struct generation_note note = {0};
	AUTO(generation_note_deinit) struct generation_note again = {0};
	AUTO(buffer_deinit) struct buffer written = {0};

	if (embed_parse((struct bytes){data, size}, (struct bytes){carrier, sizeof(carrier)},
			&image))
		require(image.file.size >= sizeof(Elf64_Ehdr));
	if (!generation_note_parse(&note, (struct bytes){data, size}))
		return 0;

	/* What was read can be written, and reads back the same. */
	const size_t header = sizeof(Elf64_Nhdr) + 8;
	generation_note_write(&note, &written);
	require(generation_note_parse(
		&again, (struct bytes){written.data + header, written.size - header}));
	require(again.fragments.count == note.fragments.count && again.bat_shift == note.bat_shift);
	return 0;
}
