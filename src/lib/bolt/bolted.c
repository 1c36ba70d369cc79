#include "lib/bolt/bolted.h"

#include <string.h>

bool
image_is_bolted(const struct image *image)
{
	vec_for_each (section, &image->sections)
		if (strncmp(section->name, ".bolt.", strlen(".bolt.")) == 0)
			return true;
	return image_section_by_name(image, BAT_SECTION) ||
	       image_section_by_name(image, ".note.bolt_info");
}

bool
build_id_is_bolted_from(struct bytes bolted, struct bytes original)
{
	if (bolted.size != original.size)
		return false;
	if (!bolted.size)
		return true;

	const size_t last = bolted.size - 1;
	return memcmp(bolted.data, original.data, last) == 0 &&
	       (bolted.data[last] ^ original.data[last]) == 1;
}

char *
bolt_command_line(const struct image *image)
{
	static const char label[] = "command line: ";
	struct bytes descriptor;

	if (!image_note(image, ".note.bolt_info", &descriptor) || !descriptor.size)
		return NULL;

	AUTO_FREE char *text = xstrndup((const char *)descriptor.data, descriptor.size);
	const char *const found = strstr(text, label);
	return found ? xstrdup(found + strlen(label)) : NULL;
}
