/* elfrecover: whatever it accepts becomes a sound file of the same build, with a sound note. */
#include "elfrecover/names.h"
#include "elfrecover/report.h"
#include "elfrecover/write_copy.h"
#include "fuzz.h"
#include "lib/elf/build.h"
#include "lib/elf/dynsym.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(image_deinit) struct image image = {0};
	AUTO(image_deinit) struct image copy = {0};
	AUTO(names_deinit) struct names names = {0};
	AUTO(analysis_deinit) struct analysis analysis = {0};
	AUTO(recovery_note_deinit) struct recovery_note note = {0};
	char *written = NULL;
	size_t written_size = 0;

	if (recovery_note_parse(&note, (struct bytes){data, size}))
		return 0;
	recovery_note_deinit(&note);
	if (!image_adopt(&image, memcpy(xmalloc(size + 1), data, size), size, ""))
		return 0;
	dynsym_find_function(&image, 0, "main");
	require(*build_identity(&image).text);
	if (!names_find(&names, &image, &(struct name_options){.debug_dir = ""}) ||
	    !analysis_run(&analysis, &image, &names.symbols))
		return 0;

	FILE *const out = open_memstream(&written, &written_size);
	write_copy(&analysis, out);
	report_print(&analysis, names.source, out);
	require(fclose(out) == 0 && image_adopt(&copy, written, written_size, ""));
	require(!image_needs_recovery(&copy) && recovery_note_read(&note, &copy));
	require(note.doubted.count == analysis.note.doubted.count);
	return 0;
}
