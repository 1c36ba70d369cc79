#include "lib/fdata/line.h"

#include "lib/fdata/fdata.h"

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

static bool
take_place(struct text *text, struct fdata_written_place *ret)
{
	if (!text->length || text->data[0] < '0' || text->data[0] > '5')
		return false;
	ret->type = (unsigned)(text->data[0] - '0');
	*text = text_after(*text, 1);
	if (!take_blanks(text))
		return false;
	ret->name = (struct text){text->data, name_length(*text)};
	*text = text_after(*text, ret->name.length);
	return take_blanks(text) && take_hex(text, &ret->offset) && take_blanks(text);
}

bool
fdata_check_whole(const struct line *line)
{
	return !line->unterminated || fdata_is_comment(line->text) ||
	       fail("the file is cut short in the middle of a line; copy or make it again, or add "
		    "the last newline if that is all it lacks");
}

/* With everything inlined, the line stays in registers. */
__attribute__((flatten)) bool
fdata_parse_record(struct text line, struct fdata_written *ret)
{
	line = text_trim_end(line);
	take_blanks(&line);
	if (!take_place(&line, &ret->from))
		return false;

	const bool memory = ret->from.type >= FDATA_TYPES_OF_A_KIND;
	ret->mispredicts = 0;
	if (!memory && (line.length < 2 || !is_blank(line.data[1]))) {
		ret->kind = FDATA_SAMPLE;
	} else {
		ret->kind = memory ? FDATA_MEMORY : FDATA_BRANCH;
		if (!take_place(&line, &ret->to) ||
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
fdata_is_no_lbr_header(struct text line)
{
	return fdata_is_header(line, "no_lbr") || fdata_is_header(line, "no_brstack");
}

bool
fdata_is_comment(struct text line)
{
	take_blanks(&line);
	return !line.length || line.data[0] == '#';
}

bool
fdata_take_line(struct text *text, struct text *ret)
{
	while (text->length) {
		const char *const newline = memchr(text->data, '\n', text->length);

		*ret = text_between(text->data, newline ?: text_end(*text));
		*text = text_after(*text, ret->length + (newline != NULL));
		take_suffix(ret, "\r");
		if (!fdata_is_comment(*ret))
			return true;
	}
	return false;
}

static bool
has_two_places(struct text line)
{
	struct fdata_written_place from, to;

	take_blanks(&line);
	return take_place(&line, &from) && take_place(&line, &to);
}

/* Samples of a pid below 6 start as a record does, but go on with a number or a field. */
static bool
starts_as_record(struct text line)
{
	struct text type, name;

	return !is_blank(line.data[0]) && take_word(&line, &type) && type.length == 1 &&
	       type.data[0] >= '0' && type.data[0] <= '5' && take_word(&line, &name) &&
	       !is_digit(name.data[0]) && !text_is_hex(name) && !text_ends_with(name, ":") &&
	       !text_starts_with(name, "PERF_RECORD_") && !text_find(line, "0x");
}

/* A spoilt profile counts too: fdata_read() will explain it, where samples would pass it over. */
bool
fdata_recognise(const char *text, size_t size)
{
	enum { LINES_TO_TRY = 16 };
	struct text rest = {text, size}, line;

	for (size_t tried = 0; tried < LINES_TO_TRY && fdata_take_line(&rest, &line); tried++) {
		if (fdata_is_no_lbr_header(line) || fdata_is_header(line, "boltedcollection") ||
		    has_two_places(line) ||
		    (!tried && starts_as_record(line) && !text_find(rest, "/0x")))
			return true;
	}
	return false;
}
