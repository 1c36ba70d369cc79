/* The syntax of one line of fdata. */
#include "lib/fdata_internal.h"

/* A name ends at the first blank that no backslash escapes; 0 if there is none. */
static size_t
name_length(struct text text)
{
	for (struct text rest = text;;) {
		const char *const blank = memchr(rest.data, ' ', rest.length);
		const char *escapes = blank;

		if (!blank)
			return 0;
		while (escapes > text.data && escapes[-1] == '\\')
			escapes--;
		if ((blank - escapes) % 2 == 0)
			return (size_t)(blank - text.data);
		rest = text_between(blank + 1, text_end(rest));
	}
}

static inline __attribute__((always_inline)) bool
take_place(struct text *text, struct text likely_name, struct fdata_written_place *ret)
{
	if (!text->length || text->data[0] < '0' || text->data[0] > '5')
		return false;
	ret->type = (unsigned)(text->data[0] - '0');
	*text = text_after(*text, 1);
	if (!take_blanks(text))
		return false;
	ret->name = likely_name;
	if (!likely_name.length || likely_name.length >= text->length ||
	    text->data[likely_name.length] != ' ' ||
	    memcmp(text->data, likely_name.data, likely_name.length) != 0)
		ret->name = (struct text){text->data, name_length(*text)};
	*text = text_after(*text, ret->name.length);
	return take_blanks(text) && take_hex(text, &ret->offset) && take_blanks(text);
}

bool
fdata_parse_record(struct text line, struct text likely_name, struct fdata_written *ret)
{
	line = text_trim_end(line);
	take_blanks(&line);
	if (!take_place(&line, likely_name, &ret->from))
		return false;

	const bool memory = ret->from.type >= FDATA_TYPES_OF_A_KIND;
	ret->mispredicts = 0;
	if (!memory && (line.length < 2 || !is_blank(line.data[1]))) {
		ret->kind = FDATA_SAMPLE;
	} else {
		ret->kind = memory ? FDATA_MEMORY : FDATA_BRANCH;
		if (!take_place(&line, ret->from.name, &ret->to) ||
		    (ret->to.type >= FDATA_TYPES_OF_A_KIND) != memory ||
		    (!memory && !(take_decimal(&line, &ret->mispredicts) && take_blanks(&line))))
			return false;
	}
	return take_decimal(&line, &ret->count) && !line.length;
}

bool
fdata_is_header(struct text line, const char *name)
{
	struct text word;

	return take_word(&line, &word) && text_is(word, name);
}

bool
fdata_is_comment(struct text line)
{
	take_blanks(&line);
	return !line.length || line.data[0] == '#';
}

bool
fdata_recognise(const char *text, size_t size)
{
	struct text rest = {text, size}, line = {text, 0};
	const struct text none = {0};
	struct fdata_written record;

	while (rest.length && fdata_is_comment(line)) {
		const char *const newline = memchr(rest.data, '\n', rest.length);

		line = text_between(rest.data, newline ?: text_end(rest));
		rest = text_after(rest, line.length + (newline != NULL));
		take_suffix(&line, "\r");
	}
	if (fdata_is_comment(line))
		return false;
	if (fdata_is_header(line, "no_lbr") || fdata_is_header(line, "boltedcollection") ||
	    (fdata_parse_record(line, none, &record) && record.kind != FDATA_SAMPLE))
		return true;

	/* A bad record, which fdata_read() will explain. */
	struct text second = line;
	if (take_place(&second, none, &record.from) && take_place(&second, none, &record.to))
		return true;

	/* A piece of a record.  Samples of a pid below 6 start alike, but go on with a number. */
	struct text type, name;
	return !is_blank(line.data[0]) && take_word(&line, &type) && type.length == 1 &&
	       type.data[0] >= '0' && type.data[0] <= '5' && take_word(&line, &name) &&
	       !is_digit(name.data[0]) && !text_is_hex(name) && !text_ends_with(name, ":") &&
	       !text_starts_with(name, "PERF_RECORD_") && !text_find(line, "0x");
}
