#include "lib/fdata/aggregate.h"

#include "lib/fdata/line.h"

static bool
take_address(struct text *text, struct aggregate_address *ret)
{
	struct text word;

	if (!take_word(text, &word))
		return false;

	const char *const colon = memchr(word.data, ':', word.length);
	if (colon) {
		ret->build_id = text_between(word.data, colon);
		word = text_after(word, ret->build_id.length + 1);
	}
	/* BOLT's own mark for a trace that has no end. */
	return text_is(word, "-1") || (take_hex(&word, &ret->address) && !word.length);
}

static bool
take_count(struct text *text, uint64_t *ret)
{
	return take_blanks(text) && take_decimal(text, ret);
}

static bool
take_fields(struct text *text, struct aggregate *ret)
{
	switch (ret->kind) {
	case AGGREGATE_EVENT:
		return take_word(text, &ret->event);
	case AGGREGATE_SAMPLE:
		return take_address(text, &ret->from) && take_count(text, &ret->count);
	case AGGREGATE_BRANCH:
		return take_address(text, &ret->from) && take_address(text, &ret->to) &&
		       take_count(text, &ret->count) && take_count(text, &ret->mispredicts);
	case AGGREGATE_TRACE:
	case AGGREGATE_RETURN:
		return take_address(text, &ret->from) && take_address(text, &ret->to) &&
		       take_address(text, &ret->end) && take_count(text, &ret->count);
	case AGGREGATE_RUN:
	case AGGREGATE_RUN_ENTERED:
	case AGGREGATE_RUN_RETURNED:
		return take_address(text, &ret->to) && take_address(text, &ret->end) &&
		       take_count(text, &ret->count);
	default:
		return false;
	}
}

bool
aggregate_parse(struct text line, struct aggregate *ret)
{
	struct text kind;

	if (!take_word(&line, &kind) || kind.length != 1)
		return false;
	*ret = (struct aggregate){.kind = (unsigned char)kind.data[0]};
	return take_fields(&line, ret) && !text_trim_end(line).length;
}

/* Perf indents a command's name, so the samples of one that is called S are not mistaken. */
bool
aggregate_recognise(struct text start)
{
	struct aggregate aggregate;
	struct text line;

	return fdata_take_line(&start, &line) && !is_blank(line.data[0]) &&
	       aggregate_parse(line, &aggregate);
}
