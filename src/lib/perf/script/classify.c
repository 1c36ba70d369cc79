/* Tells lines apart that hold no branch entries of their own. */
#include "lib/perf/script/internal.h"

const char *
perf_find_message(struct text text)
{
	static const char *const messages[] = {
		"Warning:", "WARNING:", "Error:", "No kallsyms", "Failed to ", "addr2line /"};

	for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
		const char *const found = text_find(text, messages[i]);

		/* A C++ name may well hold "Error::". */
		if (found && found[strlen(messages[i])] != ':')
			return found;
	}
	return NULL;
}

/* A frame starts with a tab.  If that became blanks, its number ends further right than an ip. */
bool
perf_is_frame(struct text line)
{
	struct text rest = line, word;

	return line.data[0] == '\t' || (line.data[0] == ' ' && take_word(&rest, &word) &&
					line.length - rest.length > 17 && text_is_hex(word));
}

/* "  FILE:LINE" or "  FILE[OFFSET]", from the srcline field. */
bool
perf_is_source_line(struct text text)
{
	struct text word;

	text = text_trim_end(text);
	take_suffix(&text, " (inlined)");
	if (!take_prefix(&text, "  ") || text_starts_with(text, " ") || !take_word(&text, &word) ||
	    text.length)
		return false;

	const char *const colon = memrchr(word.data, ':', word.length);
	return colon ? colon + 1 < text_end(word) : text_ends_with(word, "]");
}

const char *
perf_unusable_field(struct text line)
{
	const struct text before =
		text_between(line.data, perf_find_entry_flags(line) ?: line.data);

	if (line.data[0] == '\t' && text_find(line, "\tinsn: "))
		return "brstackinsn";
	if ((text_find(before, "[unknown]/") || text_ends_with(before, "/[unknown]") ||
	     text_find(before, "+0x")) &&
	    !text_find(line, "/0x"))
		return "brstacksym";
	return NULL;
}
