/* The kinds of file that cannot be recovered. */
#include <sys/param.h>

#include "elfrecover/analysis.h"
#include "lib/bolt/bolted.h"

enum {
	UPX_MAGIC_WITHIN = 1024,
	SHT_ANDROID_RELA = 0x60000002,
	/* Each may get a section of relocations, and all must stay below the reserved indices. */
	MOST_SECTIONS = SHN_LORESERVE / 2 - 8,
};

#define refuse(...) fail_as(FAILURE_UNSUPPORTED, __VA_ARGS__)

static bool
is_go(const struct image *image)
{
	return image_section_by_name(image, ".gopclntab") ||
	       image_section_by_name(image, ".go.buildinfo") ||
	       image_section_by_name(image, ".note.go.buildid");
}

bool
check_recoverable(const struct image *image)
{
	if (!image->sections.count &&
	    memmem(image->file.data, MIN(image->file.size, UPX_MAGIC_WITHIN), "UPX!", 4))
		return refuse("it is packed; unpack it with 'upx -d', and run that copy");
	if (!image->sections.count)
		return refuse("it has no section headers, which llvm-bolt needs; it may be packed, "
			      "or stripped by sstrip; use the file as it was before");
	if (image->sections.count > MOST_SECTIONS)
		return refuse("it has more than %d sections", MOST_SECTIONS);
	if (image_is_debug_file(image))
		return fail("a debug file has no code; name the program, and give this file to "
			    "--debug-file");
	if (is_go(image))
		return refuse("Go programs cannot be rearranged, since their run-time finds each "
			      "function by its address");
	if (image_is_bolted(image))
		return refuse("already BOLTed; name the file that llvm-bolt started from");
	if (!image_section_by_name(image, ".text"))
		return refuse("it has no .text section, so there is no code to move");
	if (image_section_by_type(image, SHT_ANDROID_RELA) || image_section_by_type(image, SHT_REL))
		return refuse("llvm-bolt cannot read its form of dynamic relocations; link it "
			      "without -z rel and --pack-dyn-relocs=android");
	return true;
}
